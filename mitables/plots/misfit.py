"""Which variables a mosaic shows, when it cannot show them all: those where the misfit is."""

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from scipy import sparse

from mitables.kernels.jit import Array
from mitables.models.loglinear.estimate import cell_deviances
from mitables.tables.cells import Cells

MOST_VARIABLES = 6
LEGIBLE_TILES = 1_000
MOST_MARGINS = 5_000  # that are searched: all of up to six variables among 12, or four among 19
SCREENED_CELLS = 1 << 16
TILE_COST = 2  # as in AIC; chance gives a tile a G² of about one, however sparse the table


def is_legible(shape: Sequence[int]) -> bool:
    return len(shape) <= 2 or (len(shape) <= MOST_VARIABLES and math.prod(shape) <= LEGIBLE_TILES)


def possible_margins(variables: int, most: int = MOST_VARIABLES) -> int:
    return sum(math.comb(variables, size) for size in range(2, most + 1))


def worst_margin(observed: Array, fitted: Array, required: Collection[int] = ()) -> set[int]:
    """The axes of the legible margin with the greatest G², less a charge for its tiles."""
    shape = observed.shape
    most = MOST_VARIABLES
    while most > 2 and possible_margins(len(shape), most) > MOST_MARGINS:
        most -= 1

    def margins(both: Array, kept: tuple[int, ...], axis: int) -> Iterator[tuple[float, set[int]]]:
        """Keep each axis or sum over it, so that margins share their sums."""
        if axis == len(shape):
            if len(kept) >= 2:
                yield _excess(*both), set(kept)
            return
        if axis not in required:
            yield from margins(both.sum(axis=len(kept) + 1), kept, axis + 1)
        wider = {*kept, axis, *required}
        if len(wider) <= max(most, len(required)) and is_legible([shape[a] for a in wider]):
            yield from margins(both, (*kept, axis), axis + 1)

    # Ties go to fewer variables, and then to earlier ones.
    found = margins(np.array([observed, fitted]), (), 0)
    return min((-round(excess, 6), len(axes), sorted(axes), axes) for excess, axes in found)[-1]


def _excess(observed: Array, fitted: Array) -> float:
    return float(cell_deviances(observed, fitted).sum()) - TILE_COST * np.count_nonzero(fitted)


def most_associated(cells: Cells) -> list[int]:
    """As many axes as can be laid out in full, by each one's strongest association with another."""
    if math.prod(cells.shape) <= SCREENED_CELLS and len(cells.shape) <= math.log2(SCREENED_CELLS):
        return list(range(len(cells.shape)))
    axes: list[int] = []
    size = 1
    for axis in np.argsort(-_pair_excesses(cells).max(axis=1).round(6), kind="stable").tolist():
        wider = size * max(cells.shape[axis], 2)
        if len(axes) < 2 or wider <= SCREENED_CELLS:
            axes.append(axis)
            size = wider
    return sorted(axes)


def _pair_excesses(cells: Cells) -> Array:
    """Of every two-way table against independence, from one product of the levels' indicators."""
    sizes = cells.sizes
    variables, occupied = cells.codes.shape
    levels = (cells.codes.T + (sizes.cumsum() - sizes)).ravel()
    starts = variables * np.arange(occupied + 1)
    indicators = sparse.csr_array((np.ones(levels.size), levels, starts), (occupied, sizes.sum()))
    pairs = (indicators.T @ indicators.multiply(cells.counts[:, None])).tocoo()
    totals = pairs.diagonal()
    expected = totals[pairs.row] * totals[pairs.col] / cells.counts.sum()
    owners = np.repeat(np.arange(variables), sizes)
    deviances = np.zeros((variables, variables))
    shares = 2 * pairs.data * np.log(pairs.data / expected)
    np.add.at(deviances, (owners[pairs.row], owners[pairs.col]), shares)
    np.fill_diagonal(deviances, -np.inf)
    return deviances - TILE_COST * np.outer(sizes, sizes)
