"""A logit or an ordinal logit for people to read."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from mitables.design.predictor import Numbers
from mitables.models.changes import method_notes
from mitables.models.misfit import LEVEL, against_saturated, lack_of_fit
from mitables.models.odds import baselines_in_words, curved_terms, odds_ratios
from mitables.progress import Progress
from mitables.summary import MOST_ROWS, Grid, Summary, in_words

if TYPE_CHECKING:
    from mitables.models.predictive import PredictiveFit
    from mitables.models.regression import RegressionFit

MOST_TABULATED_CLASSES = 12  # a wider table of classes by classes cannot be read
BY_DESIGN = "Each deviance is divided by its design effects, and referred to F, not to χ²."
MOST_BY_CLASS = 2 * MOST_ROWS  # of more coefficients, the rows shown would omit most classes


def summarise(
    fit: "PredictiveFit", title: str, reading: str, notes: Sequence[str], extra: Grid | None = None
) -> Summary:
    """`reading` says what the odds are of, and `extra` follows the coefficients."""
    aliased = [f"Aliased, so not estimable: {in_words(fit.aliased)}."] if fit.aliased else []
    confusion = fit.confusion.rename(columns=lambda level: f"predicted {level}")
    has_room = len(fit.levels) <= MOST_TABULATED_CLASSES
    if (confusion % 1 == 0).all(axis=None):
        confusion = confusion.astype(np.int64)
    confusion = confusion.reset_index().astype({"observed": str})
    origin = fit._sample.origin
    aic = f"AIC {fit.aic:,.2f}, " if origin.are_cases else ""
    with Progress(enabled=True):
        coefficients = _coefficients_if_few(fit)
        terms = term_blocks(fit)
    return Summary.of(
        f"{title}: {fit.formula}",
        lack_of_fit(fit),
        f"Call: {fit.call}\n{reading}\nData: {origin.describe(fit.n)}.",
        "\n".join([*notes, *aliased]),
        *coefficients,
        extra,
        *terms,
        Grid.of(confusion, "Training cases") if has_room else None,
        f"Deviance {fit.deviance:,.2f} (null {fit.null_deviance:,.2f}), {aic}"
        f"accuracy {fit.accuracy:.3f}, AUC {fit.auc:.3f}.\n{_last_line(fit)}".rstrip(),
        Grid.of(fit.steps, "Steps") if fit._steps else None,
        "The same data chose the terms, so the p-values, intervals, accuracy and AUC are "
        "optimistic."
        if fit.after_selection
        else None,
    )


def separation_in_words(separation: Mapping[str, float]) -> list[str]:
    if not separation:
        return []
    runaways = [f"{name} ({'+' if s > 0 else '-'}infinity)" for name, s in separation.items()]
    return [
        "Separation: some cases are predicted perfectly, so there is no finite "
        f"maximum-likelihood estimate of {in_words(runaways, 6)}."
    ]


def term_blocks(fit: "RegressionFit") -> list[Grid | str]:
    """The tests of the terms, and the reasons for any that is not by χ²."""
    if not fit.terms:
        return []
    tests = fit.term_tests()
    title = "Rao–Scott tests" if fit._sample.origin.is_survey else "Likelihood-ratio tests"
    notes = method_notes(tests["method"])
    if notes:
        return [Grid.of(tests, "Tests of terms"), *notes]
    grid = Grid.of(tests.drop(columns="method"), title)
    return [grid, BY_DESIGN] if fit._sample.origin.is_survey else [grid]


def _coefficients_if_few(fit: "PredictiveFit") -> list[Grid | str]:
    count = len(fit._maximum.contrasts)
    if len(fit.levels) == 2 or count <= MOST_BY_CLASS:
        return coefficient_blocks(fit)
    return [
        f"The {count:,} coefficients are too many to show. tidy() lists them, and "
        "effects() gives each class's probability by a variable."
    ]


def coefficient_blocks(fit: "RegressionFit") -> list[Grid | str]:
    design = fit._design
    table = fit._coefficients(1 - LEVEL, profile=False, most=MOST_ROWS)
    if table.empty:
        return []
    odds = odds_ratios(table, design)[["odds_ratio", "conf_low", "conf_high"]]
    shown = table.drop(columns=["conf_low", "conf_high"]).join(odds)
    notes = baselines_in_words(design)
    if curves := curved_terms(design):
        notes.append(
            f"No odds ratio is given for {in_words(map(design.label, curves))}: the columns of a "
            "curve cannot change one at a time. contrasts() compares any two values."
        )
    values = zip(design.predictors, fit._sample.patterns.rows.values, strict=True)
    narrow = [
        predictor.name
        for place, (predictor, numbers) in enumerate(values)
        if not predictor.is_factor and (place,) not in curves and 0 < np.ptp(numbers) < 1
    ]
    if narrow:
        notes.append(
            f"An odds ratio is for a rise of one unit, which is more than the whole range of "
            f"{in_words(narrow)}. For a rise of one standard deviation, use scale()."
        )
    incomplete = [
        predictor.label
        for predictor in design.predictors
        if isinstance(predictor.basis, Numbers) and predictor.basis.missing
    ]
    if incomplete:
        notes.append(
            f"A [missing] coefficient of {in_words(incomplete)} compares a missing value with the "
            "point where its other columns are zero, which may be far from any case."
        )
    uncertainty = fit._uncertainty
    notes += uncertainty.coefficient_widening.in_words(fit._names)
    if fit._sample.origin.is_survey:
        errors = np.sqrt(np.diag(uncertainty.covariance))
        notes += filter(None, [uncertainty.worth(np.eye(errors.size)).in_words(errors)])
    if any(len(term) > 1 for term in design.terms):
        notes.append(
            "A term within an interaction has its odds ratio where the other variables are at "
            "their first level, or zero. The interaction's own is a ratio of odds ratios."
        )
    return [Grid.of(shown, "Coefficients, and odds ratios with 95% intervals"), "\n".join(notes)]


def _last_line(fit: "PredictiveFit") -> str:
    if (survey := fit._sample.survey) is not None and survey.design.weights is None:
        return "These figures take no account of the design."
    if not fit._sample.origin.are_cases:
        return "These figures are weighted."
    return against_saturated(fit)
