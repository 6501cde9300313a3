"""`mi_pairs`, where the columns are correlated and have real effects that add up."""

from functools import partial

import numpy as np

import mitables as mt
from tests import designs
from tests.benchmarks.levels.study import Study


def levels(rng, n, m, size):
    """Each column copies the one before it in a third of the rows."""
    x = rng.integers(0, size, (n, m))
    for j in range(1, m):
        x[:, j] = np.where(rng.random(n) < 1 / 3, x[:, j - 1], x[:, j])
    scores = rng.permutation(np.linspace(-1, 1, size))[x]
    return x, scores


def numbers(rng, n, m, curve=lambda x: x):
    x = designs.neighbours(rng, n, m, 0.7)
    return x, curve(x)


def scan(rng, effect, name, columns, intercept, size):
    x, scores = columns(rng)
    log_odds = intercept + 0.7 * scores[:, :2].sum(axis=1)
    log_odds += effect * size * np.tanh(scores[:, 0]) * np.tanh(scores[:, 1])
    pairs = mt.mi_pairs("y ~ .", designs.frame(x, designs.events(rng, log_odds)), progress=False)
    if len(pairs) > 1:
        return {name: pairs["adjusted_pvalue"].min()}
    return {name: pairs["pvalue"][0] if pairs["df"][0] else None}


LEVELS, NUMBERS = "`mi_pairs`: levels", "`mi_pairs`: numbers, r = 0.7"
ANY = "`mi_pairs`: any pair, adjusted"

STUDIES = [
    Study(
        design,
        partial(scan, name=name, columns=columns, intercept=intercept, size=size),
        sparse,
        covers=["Pairs.tidy.adjusted_pvalue" if name == ANY else "Pairs.tidy"],
        conservative=[ANY],
    )
    for design, name, columns, intercept, size, sparse in [
        ("3 × 3, 3,000 cases", LEVELS, partial(levels, n=3000, m=2, size=3), 0, 0.4, False),
        ("6 × 6, 600 cases, rare", LEVELS, partial(levels, n=600, m=2, size=6), -2.5, 3, True),
        ("2,000 cases", NUMBERS, partial(numbers, n=2000, m=2), 0, 0.9, False),
        ("20,000 cases", NUMBERS, partial(numbers, n=20_000, m=2, curve=np.exp), -2, 2, False),
        ("300 cases, rare", NUMBERS, partial(numbers, n=300, m=2), -2.5, 3, True),
        ("40 columns, 3,000 cases", ANY, partial(levels, n=3000, m=40, size=2), 0, 0.4, False),
        ("4 numbers, 300 cases, rare", ANY, partial(numbers, n=300, m=4), -2.5, 3, True),
        ("3 columns, 200 cases, rare", ANY, partial(levels, n=200, m=3, size=3), -2, 3, True),
    ]
]
