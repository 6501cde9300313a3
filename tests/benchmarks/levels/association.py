"""The tests of `association`, on tables with uneven margins that differ between strata."""

from functools import partial

import numpy as np
import pandas as pd

import mitables as mt
from tests.benchmarks.levels.study import Study

COVERS = ["Association.tests"]
NONCENTRALITY = 10  # of the trend, or of the lean to one side, where there is an effect


def tests_of(counts, x_from):
    """Of counts [stratum, x, y]. The two sides share their levels only if `x_from` is 0."""
    summed = counts.sum(axis=0)
    if min(np.count_nonzero(summed.sum(axis=axis)) for axis in (0, 1)) < 2:
        return pd.Series(dtype=float)  # a side is constant
    z, x, y = np.indices(counts.shape).reshape(3, -1)
    cells = pd.DataFrame({"x": x + x_from, "y": y, "z": z, "n": counts.ravel()})
    formula = "y ~ x | C(z)" if len(counts) > 1 else "y ~ x"
    return mt.association(formula, cells, freq="n").tests.set_index("term").pvalue


def independence(rng, effect, strata, levels, n, label):
    rows, columns = rng.dirichlet(np.full(levels, 4), (2, strata))
    shares = rows[:, :, None] * columns[:, None, :] / strata
    if effect:
        scores = np.arange(levels)
        x, y = (scores - (side @ scores)[:, None] for side in (rows, columns))
        products = x[:, :, None] * y[:, None, :]
        shares *= np.exp(products * np.sqrt(NONCENTRALITY / n / (shares * products**2).sum()))
    counts = rng.multinomial(n, shares.ravel() / shares.sum()).reshape(shares.shape)
    found = tests_of(counts, x_from=10)
    return {f"`association` {term}, {label}": pvalue for term, pvalue in found.items()}


def symmetry(rng, effect, levels, n, label):
    """Two ratings that mostly agree."""
    margin, scores = rng.dirichlet(np.full(levels, 4)), np.arange(levels)
    gaps = scores[:, None] - scores
    shares = np.outer(margin, margin) * np.exp(-0.7 * np.abs(gaps))
    if effect:
        disagree = np.average(gaps != 0, weights=shares)
        shares *= np.exp(np.sign(gaps) * np.sqrt(NONCENTRALITY / n / disagree))
    counts = rng.multinomial(n, shares.ravel() / shares.sum()).reshape(1, levels, levels)
    return {f"`association` symmetry, {label}": tests_of(counts, x_from=0).get("symmetry")}


def of_independence(label, strata, levels, n, sparse, few_tables=()):
    design = f"{levels} × {levels} × {strata}, {n} cases"
    draw = partial(independence, strata=strata, levels=levels, n=n, label=label)
    names = [f"`association` {term}, {label}" for term in few_tables]
    return Study(design, draw, sparse, COVERS, names)


def of_symmetry(label, levels, n, sparse, few_tables=False):
    draw = partial(symmetry, levels=levels, n=n, label=label)
    names = [f"`association` symmetry, {label}"] if few_tables else []
    return Study(f"two ratings of {levels} levels, {n} cases", draw, sparse, COVERS, names)


STUDIES = [
    of_independence("2 × 2", 1, 2, 600, False),
    of_independence("2 × 2", 1, 2, 25, True, ["pearson", "trend", "fisher"]),
    of_independence("r × c", 1, 3, 400, False),
    of_independence("r × c", 1, 5, 40, True),
    of_independence("2 × 2 strata", 4, 2, 800, False),
    of_independence("2 × 2 strata", 40, 2, 160, True, ["fisher"]),
    of_independence("r × c strata", 2, 3, 600, False),
    of_independence("r × c strata", 8, 3, 60, True),
    of_symmetry("2 × 2", 2, 400, False),
    of_symmetry("2 × 2", 2, 30, True, few_tables=True),
    of_symmetry("r × r", 3, 400, False),
    of_symmetry("r × r", 5, 50, True),
]
