"""What selections and bins print. A verdict stands as a p-value of 0 or 1."""

from functools import partial

import numpy as np

import mitables as mt
from tests import designs
from tests.benchmarks.levels.study import Study

FALSE_FEATURE = "`mi_select`: any null feature"
FALSE_INT = "`selection.identity()`: any Int kept"
PAPER = '`mi_select(method="mir")`: any null feature'
CAUSES = {"x1", "x2"}


def genotypes(rng, n, m, intercept, slope, weak=0.0, crossed=0.0):
    counts, x = designs.genotypes(rng, n, m, 0.2, 0.5)
    log_odds = intercept + slope * (x[:, 0] + x[:, 1]) + weak * x[:, 2]
    return designs.frame(counts, designs.events(rng, log_odds + crossed * x[:, 0] * x[:, 1]))


def shown(selection):
    """The terms that the steps, the features or the near misses present as significant."""
    missed = selection.missed
    passing = missed["term"][missed["pvalue"] <= missed.get("needed_pvalue", 0)]
    return {*selection.tidy()["term"], *passing}


def stepwise(rng, effect, size, **design):
    data = genotypes(rng, weak=effect * size, crossed=effect * size, **design)
    selection = mt.mi_select("y ~ .", data, progress=False)
    others = shown(selection) - CAUSES
    terms = selection.identity().terms if len(selection.selected) > 1 else None
    interacts = terms is not None and (terms["kept"] & (terms["kind"] == "Int")).any()
    return {
        FALSE_FEATURE: float(not ("x3" in others if effect else others)),
        FALSE_INT: float(not interacts),
    }


def paper(rng, effect, size, **design):
    data = genotypes(rng, weak=effect * size, **design)
    others = shown(mt.mi_select("y ~ .", data, method="mir", progress=False)) - CAUSES
    return {PAPER: float(not ("x3" in others if effect else others))}


def bins(rng, effect, n, intercept, size):
    x = rng.lognormal(size=(n, 1))
    y = designs.events(rng, intercept + effect * size * np.log(x[:, 0]))
    row = mt.discretize("y ~ .", designs.frame(x, y)).tidy().iloc[0]
    return {"`discretize`": row["pvalue"], "`discretize`: adjusted": row["adjusted_pvalue"]}


DENSE = {"n": 2000, "m": 20, "intercept": 0, "slope": 0.6, "size": 0.3}
SPARSE = {"n": 300, "m": 20, "intercept": -2.5, "slope": 1.3, "size": 1.2}
STEPWISE = [f"Selection[stepwise].{name}" for name in ("steps", "tidy", "missed")]
STEPWISE += ["Selection[stepwise].missed.needed_pvalue"]
MIR = [f"Selection[mir].{name}" for name in ("steps", "tidy")]
BINS = ["Bins.tidy", "Bins.tidy.adjusted_pvalue"]
BOUNDS = [FALSE_FEATURE, FALSE_INT]

STUDIES = [
    Study("20 genotypes, 2,000 cases", partial(stepwise, **DENSE), False, STEPWISE, BOUNDS),
    Study("20 genotypes, 300 cases, rare", partial(stepwise, **SPARSE), True, STEPWISE, BOUNDS),
    Study("mir, 2,000 cases", partial(paper, **DENSE), False, MIR, unsound=[PAPER]),
    Study("mir, 300 cases, rare", partial(paper, **SPARSE), True, MIR, unsound=[PAPER]),
    Study("bins, 1,000 cases", partial(bins, n=1000, intercept=0, size=0.2), False, BINS),
    Study("bins, 100 cases, rare", partial(bins, n=100, intercept=-2.3, size=1), True, BINS),
]
