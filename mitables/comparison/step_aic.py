"""The baseline of stepwise logistic regression by AIC."""

from collections.abc import Sequence

import numpy as np

from mitables.kernels.jit import Array
from mitables.models.columns import Columns
from mitables.models.likelihood import Point
from mitables.models.logit.likelihood import LogitLikelihood
from mitables.models.newton import maximise

SHORTLIST = 5
RIDGE = 1e-6  # keeps a separated fit finite, without moving its deviance much


def step_aic(blocks: Sequence[Array], held: int, classes: Array) -> list[int]:
    """From the first `held` blocks, add or drop the block that lowers AIC most, until none does.

    Score and Wald statistics rank the moves, and only the best few are refitted.
    """
    design, counts = np.hstack([np.ones((classes.size, 1)), *blocks]), np.eye(classes.max() + 1)
    widths = [1, *(block.shape[1] for block in blocks)]
    owners = np.tile(np.repeat(np.arange(-1, len(blocks)), widths), len(counts) - 1)
    whole = LogitLikelihood(Columns.of(design), counts[classes], ridge=RIDGE)

    def fit(members: list[int], start: Array) -> tuple[float, list[int], Array]:
        used = np.isin(owners, members) | (owners < held)
        columns = Columns.of(design[:, used[: design.shape[1]]])
        part = LogitLikelihood(columns, whole.counts, ridge=RIDGE)
        point = maximise(part.at(start[used]), tolerance=1e-6)
        coefficients = np.zeros(used.size)
        coefficients[used] = point.coefficients
        return 2 * (used.sum() - point.log_likelihood), members, coefficients

    aic, members, coefficients = fit([], np.zeros(owners.size))
    while True:
        changes = _expected_changes(whole.at(coefficients), owners, members, held)
        moves = sorted(sorted(changes, key=changes.__getitem__)[:SHORTLIST])
        trials = [[m for m in members if m != b] if b in members else [*members, b] for b in moves]
        fits = [fit(trial, coefficients) for trial in trials]
        best = min(fits, key=lambda fitted: round(fitted[0], 4), default=None)
        if best is None or best[0] > aic - 1e-4:
            return members
        aic, members, coefficients = best


def _expected_changes(
    point: Point, owners: Array, members: list[int], held: int
) -> dict[int, float]:
    """The change in AIC from adding or dropping each block, to second order."""
    used = np.isin(owners, members) | (owners < held)
    information, gradient = point.information, point.gradient
    covariance = np.linalg.inv(information[np.ix_(used, used)])
    cross = information[np.ix_(used, ~used)]
    explained = covariance @ cross
    scores = gradient[~used] - gradient[used] @ explained
    variances = information[np.ix_(~used, ~used)] - cross.T @ explained
    gains = _worth(scores, variances, owners[~used])
    losses = _worth(point.coefficients[used], covariance, owners[used])
    changes = {block: -gain for block, gain in gains.items()}
    changes |= {block: losses[block] for block in members}
    return dict(sorted(changes.items()))


def _worth(values: Array, covariance: Array, owners: Array) -> dict[int, float]:
    """Each block's χ² statistic, less what AIC charges. Blocks of one width are taken at once."""
    order = np.argsort(owners, kind="stable")
    blocks, starts, widths = np.unique(owners[order], return_index=True, return_counts=True)
    worth = np.empty(blocks.size)
    for width in np.unique(widths):
        places = order[starts[widths == width, None] + np.arange(width)]
        variances, directions = np.linalg.eigh(covariance[places[:, :, None], places[:, None]])
        squares = np.einsum("bi,bid->bd", values[places], directions) ** 2
        variances[variances <= 0] = np.inf
        worth[widths == width] = (squares / variances).sum(axis=1) - 2 * width
    return dict(zip(blocks.tolist(), worth.tolist(), strict=True))
