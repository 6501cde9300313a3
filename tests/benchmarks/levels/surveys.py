"""The tests that follow a survey's design, of cluster-level and case-level columns."""

from functools import partial

import numpy as np

import mitables as mt
from tests.benchmarks.levels.study import Study
from tests.survey_designs import DESIGNS, SURVEY, Design, draw

SVYCHISQ = "Survey: two-way `mi_test` (R's `svychisq`)"
DENSE = ("30 unequal clusters", "30 unequal clusters in 15 strata")


def pvalues(rng, effect, design):
    data = draw(design, rng, effect)
    return {**tables(data), **regressions(data), **symmetry(data, rng, effect)}


def tables(data):
    def independence(formula):
        return mt.mi_test(formula, data, survey=SURVEY).pvalue

    smaller = mt.loglin("~ (y + arm) * z", data, survey=SURVEY)
    larger = smaller.update("~ . + y:arm")
    trend = mt.association("y ~ arm | z", data, survey=SURVEY).tests.set_index("term")
    return {
        SVYCHISQ: independence("y ~ x"),
        "Survey: `mi_test` given z, 20 df": independence("grade ~ f | z"),
        "Survey: `association` pearson given z, cluster-level": trend.pvalue["pearson"],
        "Survey: `association` trend, cluster-level": trend.pvalue["trend"],
        "Survey: `loglin` term, cluster-level": mt.anova(smaller, larger).pvalue[1],
        "Survey: `loglin` coefficient, cluster-level": coefficient(larger, "y.*arm|arm.*y"),
    }


def regressions(data):
    logit = mt.logit("y ~ site + f + t", data, survey=SURVEY)
    terms = logit.term_tests().set_index("term").pvalue
    ordinal = mt.ologit("grade ~ x + arm", data, survey=SURVEY)
    ordinal_terms = ordinal.term_tests().set_index("term").pvalue
    return {
        "Survey: `logit` term, cluster-level, 1 df": terms["t"],
        "Survey: `logit` term, cluster-level, 3 df": terms["site"],
        "Survey: `logit` term, case-level, 5 df": terms["f"],
        "Survey: `logit` coefficient, cluster-level": coefficient(logit, "t"),
        "Survey: `ologit` term, cluster-level, 1 df": ordinal_terms["arm"],
        "Survey: `ologit` term, mostly cluster-level, 2 df": ordinal_terms["x"],
        "Survey: `ologit` coefficient, cluster-level": coefficient(ordinal, "arm"),
    }


def coefficient(fit, pattern):
    rows = fit.tidy()
    return rows.pvalue[rows.term.str.match(pattern)].item()


def symmetry(data, rng, effect):
    """Two ratings of one thing. Each cluster leans to one side, but the population to neither."""
    lean = rng.normal(0.3 * effect, 0.3, data.psu.max() + 1)[data.psu]
    first, second = data.u.to_numpy() + rng.normal(0, 0.7, (2, len(data)))
    rated = data.assign(a=np.digitize(first, [0, 1]), b=np.digitize(second + lean, [0, 1]))
    swapped = (rng.random(data.psu.max() + 1) < 0.5)[data.psu] & (not effect)
    rated = rated.assign(a=rated.a.mask(swapped, rated.b), b=rated.b.mask(swapped, rated.a))
    tests = mt.association("a ~ b", rated, survey=SURVEY).tests.set_index("term")
    return {"Survey: `association` symmetry": tests.pvalue["symmetry"]}


COVERS = ["RaoScott.log_pvalue"]
STUDIES = [
    *(Study(name, partial(pvalues, design=DESIGNS[name]), False, COVERS) for name in DENSE),
    Study("50 clusters of 3 in 5 strata", partial(pvalues, design=Design(50, 5, 3)), True, COVERS),
]
