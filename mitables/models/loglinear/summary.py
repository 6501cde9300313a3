"""A loglinear fit for people to read."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mitables.models.loglinear.building import generating_class
from mitables.models.loglinear.table_model import TableModel
from mitables.models.loglinear.words import reading
from mitables.models.misfit import LEVEL
from mitables.simulated import with_errors
from mitables.summary import Grid, Summary, counted, in_words, p_equals

if TYPE_CHECKING:
    from mitables.models.loglinear.fit import LoglinearFit

WORST_CELLS = 5
NAMED_COLUMNS = 10
LONGEST_FORMULA = 120  # in a title; the whole model follows it
QUICK_WORK = 1e9  # past this, a summary does without coefficients and leverages
_SOURCES = {
    "chi2": "The p-value is from the χ² distribution.",
    "simulated": "The p-value is from random tables with the fitted margins, not from χ².",
    "bootstrap": "The p-value is from random tables drawn from the fit, not from χ².",
    "rao-scott": "The p-value is from the Rao–Scott F. Counts are weights, scaled to the cases.",
    "withheld": "The deviance depends on the scale of the weights.",
    "untestable": "The fit cannot be tested: the margins allow no table with another G².",
}


def summarise(fit: "LoglinearFit") -> Summary:
    problem = fit._problem
    quick = fit._treatment.work <= QUICK_WORK
    figures = fit.glance()[["deviance", "pearson", "df", "pvalue", "aic", "bic", "dissimilarity"]]
    return Summary.of(
        f"Loglinear model: {textwrap.shorten(fit.formula, LONGEST_FORMULA, placeholder=' ...')}",
        None if fit.converged else "The fit DID NOT CONVERGE, so these figures are approximate.",
        f"Conclusion: {verdict(fit)}" if fit.converged and fit.method != "withheld" else None,
        "\n".join([f"Model: {generating_class(problem)}.", *reading(problem), *_data(problem)]),
        Grid.of(with_errors(figures, [fit.pvalue]).dropna(axis=1), "Goodness of fit"),
        f"Test of fit: {fit.rao_scott}." if fit.rao_scott else None,
        _SOURCES[fit.method],
        *_vanishing(fit),
        _worst_cells(fit, "standardized" if quick and fit.method != "withheld" else "pearson")
        if fit.df
        else None,
        *(_coefficients(fit) if quick else ["The coefficients are in tidy()."]),
        *(_path(fit) if fit._steps else []),
    )


def verdict(fit: "LoglinearFit") -> str:
    """Whether the data bear out what the model assumes."""
    if not fit.converged:
        return "The fit did not converge, so nothing should be concluded from it."
    if not fit.df:
        return "The model fits exactly, which leaves nothing to test."
    if fit.method == "untestable":
        return "These data cannot test the model's fit."
    statistic = fit.rao_scott or f"G² = {fit.deviance:,.2f} on {fit.df:,} df"
    figures = f"{statistic}, {p_equals(fit.pvalue)}"
    if fit.method != "chi2" and not fit.rao_scott:
        figures += ", not by χ²"
    if fit.pvalue <= LEVEL:
        return (
            f"At the {LEVEL:.0%} level, the model does not fit ({figures}). What it assumes is not "
            "all true of these data, so its coefficients may mislead."
        )
    chosen = " The same data chose the terms, which flatters the fit." if fit._steps else ""
    return (
        f"At the {LEVEL:.0%} level, no lack of fit is found ({figures}). That does not prove what "
        f"the model assumes.{chosen}"
    )


def _data(problem: TableModel) -> list[str]:
    properties = problem.properties
    data = f"Data: {problem.cells.origin.describe(problem.n)}; "
    data += counted(problem.counts.size, "cell")
    if outside := int((~problem.allowed).sum()):
        data += (
            f", {outside:,} of them {'with no exposure' if properties.offsets else 'impossible'}"
        )
    if properties.offsets:
        data += f"; with an offset, {' + '.join(properties.offsets)}"
    elif problem.has_offset:
        data += "; with an offset"
    if properties.summed:
        return [f"{data}.", f"Summed over {in_words(properties.summed, NAMED_COLUMNS)}."]
    return [f"{data}."]


def _vanishing(fit: "LoglinearFit") -> list[str | Grid]:
    if fit.mle_exists:
        return []
    cells = fit.zero_cells
    return [
        f"The MLE does not exist, so this is its limit, which fits {counted(len(cells), 'cell')} "
        f"as zero. The df count the other cells alone; the nominal df are {fit.df_nominal:,}.",
        Grid.of(cells, "Cells fitted as zero", most=10),
    ]


def _worst_cells(fit: "LoglinearFit", kind: str) -> Grid:
    problem = fit._problem
    residuals = fit._residuals(kind)
    worst = np.argsort(-np.abs(residuals).round(9), kind="stable")[:WORST_CELLS]
    worst = worst[~np.isnan(residuals[worst])]
    observed = problem.counts[worst].astype(problem.cells.counts.dtype)
    figures = pd.DataFrame(
        {"observed": observed, "fitted": problem.estimate.fitted[worst], kind: residuals[worst]}
    )
    return Grid.of(pd.concat([problem.cell_frame(worst), figures], axis=1), "Worst-fitting cells")


def _coefficients(fit: "LoglinearFit") -> list[str | Grid | None]:
    tidy = fit.tidy()
    blank = "A blank coefficient is aliased, or has no finite estimate."
    title = "Coefficients (logs of rate ratios)" if fit._problem.has_offset else "Coefficients"
    blocks = [Grid.of(tidy, title), blank if tidy["estimate"].isna().any() else None]
    found = fit._treatment
    if fit._problem.survey is None:
        return [*blocks, *found.widening.in_words(found.names)]
    return [*blocks, found.worth.in_words(tidy["std_error"].to_numpy())]


def _path(fit: "LoglinearFit") -> list[str | Grid]:
    return [Grid.of(fit.steps, "Steps"), "P-values after a search are optimistic."]
