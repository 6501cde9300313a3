"""The p-values of loglinear fits, in populations whose every term has a random effect."""

from functools import partial
from itertools import combinations

import numpy as np

import mitables as mt
from tests.benchmarks.levels.study import Study

CHANGE, FIT = "Loglinear: a term", "Loglinear: fit"
COEFFICIENT = "Loglinear: a coefficient or ratio"


def random_terms(rng, shape, terms, spread):
    parts = ([size if axis in axes else 1 for axis, size in enumerate(shape)] for axes in terms)
    return sum((rng.normal(0, spread, part) for part in parts), np.zeros(shape))


def sample(rng, n, log_shares):
    shares = np.exp(log_shares)
    return mt.Table(rng.multinomial(n, shares.ravel() / shares.sum()).reshape(shares.shape))


def formula_of(terms):
    return "~ " + " + ".join("*".join(f"x{axis + 1}" for axis in axes) for axes in terms)


def fit_pvalue(fit):
    return None if fit.method == "untestable" else fit.pvalue


def added_term(rng, effect, shape, n, spread, terms, added, tests_fit=False):
    """`drop1`, `add1` and `anova` give one test. The added term is what the fit may lack."""
    mains = [(axis,) for axis in range(len(shape))]
    size = effect * np.sqrt((6 + 5 * np.sqrt(np.prod([shape[axis] for axis in added]))) * 2 / n)
    log_shares = random_terms(rng, shape, [*mains, *terms], spread)
    table = sample(rng, n, log_shares + random_terms(rng, shape, [added], size))
    smaller = mt.loglin(formula_of(terms), table, seed=int(rng.integers(1 << 30)))
    larger = smaller.update(formula_of([*terms, added]))
    pvalues = {CHANGE: mt.anova(smaller, larger)["pvalue"].iloc[1]}
    if tests_fit:
        pvalues[FIT] = fit_pvalue(smaller)
    if len(added) == 2:
        pvalues[COEFFICIENT] = larger.tidy().set_index("term")["pvalue"].get(first_of(added))
    return pvalues


def first_of(axes):
    return ":".join(f"x{axis + 1}[T.1]" for axis in axes)


def square(rng, effect, n, size, formula):
    """The population is the model's fit to a random table. The effect keeps that table itself."""
    shares = rng.gamma(2.0, size=(size, size))
    if not effect:
        shares = mt.loglin(formula, mt.Table(shares)).fitted.to_numpy().reshape(shares.shape)
    table = sample(rng, n, np.log(shares))
    return {FIT: fit_pvalue(mt.loglin(formula, table, seed=int(rng.integers(1 << 30))))}


TWO_WAY = list(combinations(range(4), 2))
CHAIN = [(0, 1), (1, 2), (2, 3)]
CYCLE = [*CHAIN, (0, 3)]
TRIPLE = (0, 1, 2)
# The shape, the cases, the effects' spread, the true model, the term, and whether to test fit.
DENSE = {"a cycle, 3 × 2 × 2 × 2, 20,000 cases": ((3, 2, 2, 2), 20_000, 0.3, CYCLE, (0, 2), True)}
SPARSE = {
    "all two-way, 4 × 4 × 4 × 2, 150 cases": ((4, 4, 4, 2), 150, 0.5, TWO_WAY, TRIPLE),
    "the same, with effects twice as large": ((4, 4, 4, 2), 150, 1.0, TWO_WAY, TRIPLE),
    "all two-way, 3⁴, 60 cases": ((3,) * 4, 60, 0.5, TWO_WAY, TRIPLE),
    "a cycle, 3⁴, 100 cases": ((3,) * 4, 100, 0.5, CYCLE, (0, 2), True),
    "a chain, 3⁴, 80 cases": ((3,) * 4, 80, 0.5, CHAIN, (0, 3)),
}
SQUARES = {"quasi-symmetry, 6², 80 cases": (80, 6, "~ x1 + x2 + symm(x1, x2)")}
MEMBERS = ["pvalue", "glance", "drop1", "add1", "tidy", "odds_ratios", "rate_ratios"]
COVERS = ["anova", *(f"LoglinearFit.{member}" for member in MEMBERS)]


def study(label, shape, n, spread, terms, added, tests_fit=False):
    design = {"shape": shape, "n": n, "spread": spread, "terms": terms, "added": added}
    draw = partial(added_term, **design, tests_fit=tests_fit)
    is_sparse = label in SPARSE
    return Study(label, draw, is_sparse, COVERS, conservative=[COEFFICIENT] if is_sparse else [])


STUDIES = [study(label, *design) for label, design in (DENSE | SPARSE).items()]
STUDIES += [
    Study(label, partial(square, n=n, size=size, formula=formula), True, ["LoglinearFit.pvalue"])
    for label, (n, size, formula) in SQUARES.items()
]
