"""Split cases into folds and subsamples, keeping the classes in proportion."""

import numpy as np

from mitables.data.source import Origin
from mitables.errors import DataError
from mitables.kernels.jit import Array
from mitables.tables.cells import sum_by

MOST_EXPANDED = 10**7


def check_cases(origin: Origin, purpose: str) -> None:
    if not origin.are_cases:
        raise DataError(
            f"The counts are not whole numbers, and {purpose} works on cases. Give counts of cases."
        )


def expand(counts: Array, purpose: str) -> Array:
    """The row of each case that the counts stand for."""
    if counts.sum() > max(MOST_EXPANDED, counts.size):
        raise DataError(
            f"The counts stand for {counts.sum():,} cases, and {purpose} expands at most "
            f"{MOST_EXPANDED:,} into rows. Use a sample of them."
        )
    return np.repeat(np.arange(counts.size), counts)


def deal(
    classes: Array, folds: int, rng: np.random.Generator, groups: Array | None = None
) -> Array:
    """Each case's fold. Cases with the same code in `groups` stay together."""
    if groups is not None:
        return _deal_groups(classes, folds, rng, groups)[groups]
    return _shuffled_ranks(classes, rng) % folds


def subsample(
    classes: Array, fraction: float, rng: np.random.Generator, groups: Array | None = None
) -> Array:
    """Mark this share of the cases, or of the groups, drawn without replacement."""
    if groups is not None:
        firsts = np.unique(groups, return_index=True)[1]
        return subsample(classes[firsts], fraction, rng)[groups]
    return (_shuffled_ranks(classes, rng) * fraction + rng.random()) % 1 < fraction


def deal_counts(
    classes: Array, counts: Array, folds: int, rng: np.random.Generator, purpose: str
) -> list[Array]:
    """For each fold, how many of each row's cases are in it."""
    rows = expand(counts, purpose)
    dealt = deal(classes[rows], folds, rng)
    return [sum_by(rows[dealt == fold], None, counts.size) for fold in range(min(folds, rows.size))]


def _shuffled_ranks(classes: Array, rng: np.random.Generator) -> Array:
    """Each case's place in an order that is by class, and random within each."""
    order = rng.permutation(classes.size)
    ranks = np.empty(classes.size, np.int64)
    ranks[order[np.argsort(classes[order], kind="stable")]] = np.arange(classes.size)
    return ranks


def _deal_groups(classes: Array, folds: int, rng: np.random.Generator, groups: Array) -> Array:
    """Put each group, the largest first, in the fold that has least of its classes so far."""
    width, size = int(classes.max()) + 1, int(groups.max()) + 1
    counts = sum_by(groups * width + classes, None, size * width).reshape(size, width)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    order = rng.permutation(size)
    # Sizes within a factor of two count as alike, so that repeats differ.
    order = order[np.argsort(-np.frexp(shares.max(axis=1))[1][order], kind="stable")]
    filled, dealt = np.zeros((folds, width)), np.empty(size, np.int64)
    for group in order.tolist():
        dealt[group] = np.argmin(filled @ (shares[group] + 1e-9 * shares[group].max()))
        filled[dealt[group]] += shares[group]
    return dealt
