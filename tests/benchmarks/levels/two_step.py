"""The two-step test, stated associations and the identity, on tables with uneven margins."""

from functools import partial

import numpy as np

import mitables as mt
from tests.benchmarks.levels.study import Study

SPREAD = 0.5  # of the nuisance effects, on the log scale
FIRST_INT = "`mi_identity`: first Int"
LAST_INT = "`mi_identity`: last Int, the weakest of several"


def effects(rng, shape, axes, spread=SPREAD):
    """A random term of a loglinear model."""
    return spread * rng.normal(size=[size if a in axes else 1 for a, size in enumerate(shape)])


def sample(rng, n, log_shares):
    shares = np.exp(log_shares)
    return mt.Table(rng.multinomial(n, shares.ravel() / shares.sum()).reshape(shares.shape))


def tested(test):
    return test.pvalue if test.testable else None


def two_steps(rng, effect, n, shape, size):
    """Int's null has a common association, which is also what Par should find."""
    independent = effects(rng, shape, (0, 2)) + effects(rng, shape, (1, 2))
    common = effects(rng, shape, (0, 1), size if effect else SPREAD)
    varying = effects(rng, shape, (0, 1, 2), 1.5 * size * effect)
    first, second = (
        mt.two_step_test("x1 ~ x2 | x3", sample(rng, n, independent + association))
        for association in (common + varying, common * effect)
    )
    return {
        "`two_step_test`: CMI": tested(second.cmi),
        "`two_step_test`: Int": tested(first.interaction),
        "`two_step_test`: Par": tested(second.partial),
        "`two_step_test`: either step": float(second.conclusion in ("independence", "untestable")),
        "`two_step_test`: `cmh`": second.cmh.pvalue if second.cmh.df else None,
    }


def stated(rng, effect, n, shape, size):
    scores = np.multiply.outer(*map(np.arange, shape[:2]))[:, :, None]
    nuisance = effects(rng, shape, (0, 2)) + effects(rng, shape, (1, 2))
    table = sample(rng, n, nuisance + (np.log(1.5) - size * effect) * scores)
    return {"`mi_test(odds_ratio=)`": tested(mt.mi_test("x1 ~ x2 | x3", table, odds_ratio=1.5))}


def identity(rng, effect, n, shape, size, spread):
    """The response is x1. The others are independent given it, so every Int's null is true.

    The last of them has no effect.
    """
    last = len(shape) - 1
    log_shares = sum(effects(rng, shape, (0, axis), spread) for axis in range(1, last))
    log_shares = log_shares + effects(rng, shape, (0, last) if effect else (last,), size / 2)
    log_shares = log_shares + effects(rng, shape, (0, 1, 2), size * effect)
    terms = mt.mi_identity("x1 ~ .", sample(rng, n, log_shares)).terms
    ints = terms[(terms["kind"] == "Int") & (terms["df"] > 0)]["pvalue"]
    null = terms[(terms["kind"] != "Int") & (terms["variable"] == f"x{last + 1}")]["pvalue"]
    found = {FIRST_INT: ints.iloc[0] if len(ints) else None}
    if not effect:
        found[LAST_INT] = ints.iloc[-1] if len(ints) else None
    return found | {"`mi_identity`: Par or I": null.item()}


PARTS = [f"TwoStepTest.{name}" for name in ("cmi", "interaction", "partial", "cmh", "tidy")]

STUDIES = [
    *(
        Study(design, partial(two_steps, n=n, shape=shape, size=size), sparse, PARTS)
        for design, n, shape, size, sparse in [
            ("3 × 2 in 4 strata, 3,000 cases", 3000, (3, 2, 4), 0.15, False),
            ("4 × 3 in 6 strata, 150 cases", 150, (4, 3, 6), 0.6, True),
            ("2 × 2 in 40 strata, 200 cases", 200, (2, 2, 40), 0.8, True),
        ]
    ),
    *(
        Study(design, partial(stated, n=n, shape=shape, size=size), sparse, ["MITest.pvalue"])
        for design, n, shape, size, sparse in [
            ("stated, 2 × 3 in 3 strata, 3,000 cases", 3000, (2, 3, 3), 0.15, False),
            ("stated, 2 × 3 in 10 strata, 120 cases", 120, (2, 3, 10), 1.0, True),
        ]
    ),
    *(
        Study(
            design,
            partial(identity, n=n, shape=shape, size=size, spread=spread),
            sparse,
            ["Identity.terms", "Identity.tidy"],
            # The first pays by Bonferroni, at a level that few sparse tables can reach.
            conservative=[LAST_INT, FIRST_INT] if sparse else [LAST_INT],
        )
        for design, n, shape, size, spread, sparse in [
            ("identity, four binary columns of noise, 3,000 cases", 3000, (2,) * 5, 0.3, 0, False),
            ("identity, 2 × 3 × 2 × 2, 5,000 cases", 5000, (2, 3, 2, 2), 0.2, SPREAD, False),
            ("identity, 2 × 3 × 2 × 2, 80 cases", 80, (2, 3, 2, 2), 1.0, SPREAD, True),
        ]
    ),
]
