"""A regression against the table of its variables, and what a poor fit means for the reader."""

import math
from typing import TYPE_CHECKING

from mitables.summary import p_equals

if TYPE_CHECKING:
    from mitables.models.predictive import PredictiveFit

LEVEL = 0.05


def lack_of_fit(fit: "PredictiveFit") -> str | None:
    """For the top of a summary. The rows of a `cbind()` may differ though their sums fit."""
    tests = {"its rows": fit._by_rows, "the table of its variables": fit._by_patterns}
    failed = [(what, test) for what, test in tests.items() if test and test.pvalue <= LEVEL]
    if not failed:
        return None
    what, test = failed[0]
    if fit._sample.copies > 1:
        alike = "the trials of a row are alike (overdispersion)"
        remedy = (
            'make each row a cluster: add the column data["row"] = range(len(data)), and fit with '
            'survey=mt.Survey(cluster="row")'
        )
    else:
        alike = "the cases come in clusters"
        remedy = "name their column in survey=mt.Survey(cluster=...)"
    return (
        f"The model does not fit {what} ({p_equals(test.pvalue)}): the counts vary about "
        f"{test.dispersion:,.1f} times as much as it allows, so its estimates and intervals may "
        "mislead. It may lack a variable, an interaction or a curve: see add1(). If instead "
        f"{alike}, the standard errors should be about {math.sqrt(test.dispersion):,.1f} times as "
        f"large, and the p-values are too small. To allow for that, {remedy}."
    )


def against_saturated(fit: "PredictiveFit") -> str:
    """Nothing where there is no test, since G² is then no measure of the fit."""
    if not fit.grouped_df:
        return "The model is saturated: it fits the table of its variables exactly."
    test = fit._by_patterns
    if test is None:
        return ""
    figures = (
        f"Against the saturated table: G² = {fit.grouped_deviance:,.2f} on {fit.grouped_df:,} df"
    )
    if test.method == "chi2":
        return f"{figures}, {p_equals(test.pvalue)}."
    return f"{figures}. Some counts are small for χ²; by a score test, {p_equals(test.pvalue)}."
