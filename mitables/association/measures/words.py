"""An association in words: what is against what, and what the tests find."""

from collections.abc import Iterator

import pandas as pd

from mitables.association.measures.catalogue import MEASURES
from mitables.association.measures.crossing import Crossing
from mitables.simulated import pvalue_in
from mitables.summary import Grid, Summary, counted, in_words, p_equals
from mitables.tables.odds import NOT_CASES

POOLED_STRATUM = "pooled"
MOST_STRATA = 20
OF_TOTALS = (
    "A survey's weighted totals give no standard error, interval or p-value. Pass the data frame "
    "itself, with survey=."
)
_METHODS = {
    "exact": "An exact p-value is conditional on the margins.",
    "simulated": "A simulated p-value is from random tables, and is never less than one over their "
    "number.",
    "rao-scott": "Each statistic is a Rao–Scott F.",
    "too large": "A test marked too large is left out: there are too many cases to list or draw "
    "its tables.",
    "untestable": "An untestable hypothesis has no cases that bear on it.",
}


def subject(crossing: Crossing) -> str:
    triple = crossing.triple
    given = f" given {in_words(triple.names(triple.z))}" if triple.z else ""
    return f"{in_words([crossing.y.name])} with {in_words([crossing.x.name])}{given}"


def contrast(crossing: Crossing) -> str:
    """Of a 2 × 2 table."""
    x, y = crossing.x, crossing.y
    return f"{y.name} = {y.levels[1]}, for {x.name} = {x.levels[1]} against {x.levels[0]}"


def leading_term(crossing: Crossing) -> str:
    """The measure that uses the most of what is known about the table."""
    return next(iter(crossing.tables))


def headline(crossing: Crossing, measures: pd.DataFrame, level: float) -> str:
    if crossing.is_stratified and not crossing.is_fourfold:
        return counted(len(crossing.counts), "stratum", "strata")
    row = measures.iloc[0]
    label = MEASURES[row["term"]].label
    if crossing.is_stratified:
        label = f"pooled {label}"
    if pd.isna(row["estimate"]):
        return f"{label} not estimable"
    figures = f"{label} {row['estimate']:.3g}"
    if pd.isna(row["conf_low"]):
        return figures
    return f"{figures} ({100 * level:g}% interval {row['conf_low']:.3g} to {row['conf_high']:.3g})"


def conclusion(
    crossing: Crossing, measures: pd.DataFrame, tests: pd.DataFrame, level: float
) -> str:
    """By one test, which the shape of the table chooses and not the p-values."""
    figures = ""
    if crossing.is_fourfold or not crossing.is_stratified:
        figures = f"; {headline(crossing, measures, level)}"
    if crossing.is_fourfold and pd.notna(measures["estimate"].iloc[0]):
        figures += f" of {contrast(crossing)}"
    preferred = ["fisher", "trend", "pearson"] if crossing.is_fourfold else ["trend", "pearson"]
    found = tests.set_index("term").reindex(preferred).dropna(subset="pvalue")
    if found.empty:
        return f"These data cannot test the association of {subject(crossing)}{figures}."
    test = found.iloc[0]
    kind = {"two-sided": "an", "greater": "a positive", "less": "a negative"}[test["alternative"]]
    claim = f"{kind} association"
    if crossing.is_fourfold and crossing.is_stratified and test.name != "pearson":
        claim = f"{'a' if kind == 'an' else kind} common association"
    elif test.name == "trend" and not crossing.is_fourfold:
        claim = f"{'a' if kind == 'an' else kind} linear trend in the association"
    evidence = "evidence" if test["pvalue"] <= 1 - level else "no evidence"
    verdict = (
        f"At the {100 * (1 - level):.6g}% level, the {test.name} test finds {evidence} of {claim} "
        f"of {subject(crossing)} ({p_equals(pvalue_in(test))})"
    )
    general = pvalue_in(found.loc["pearson"]) if "pearson" in found.index else 1.0
    if test["pvalue"] > 1 - level >= general:
        verdict += f", though the pearson test rejects independence ({p_equals(general)})"
    return f"{verdict}{figures}."


def summarise(
    crossing: Crossing, measures: pd.DataFrame, tests: pd.DataFrame, level: float
) -> Summary:
    cells = crossing.triple.cells
    heading = f"Data: {cells.origin.describe(cells.n)}."
    title = f"Association of {subject(crossing)}"
    blocks: list[str | Grid] = [heading, *_grids(crossing, measures, level)]
    blocks.append("\n".join(_directions(crossing)))
    if not crossing.has_errors:
        return Summary.of(title, *blocks, OF_TOTALS if cells.origin.is_survey else NOT_CASES)
    notes = [note for method, note in _METHODS.items() if (tests["method"] == method).any()]
    if (tests["alternative"] == "two-sided").all():
        shown = tests.drop(columns="alternative")
    else:
        shown = tests
        notes.append("The intervals are two-sided.")
    return Summary.of(
        title,
        *blocks,
        Grid.of(shown, "Tests, over all strata" if crossing.is_stratified else "Tests"),
        " ".join(notes),
        f"Conclusion: {conclusion(crossing, measures, tests, level)}",
    )


def _grids(crossing: Crossing, measures: pd.DataFrame, level: float) -> Iterator[Grid]:
    limits = f", with {100 * level:g}% intervals"
    if not crossing.has_errors:
        limits = ""
        measures = measures.drop(columns=["std_error", "conf_low", "conf_high"])
    if not crossing.is_stratified:
        yield Grid.of(measures, f"Measures{limits}")
        return
    pooled = measures["stratum"] == POOLED_STRATUM
    if pooled.any():
        yield Grid.of(measures[pooled].drop(columns="stratum"), f"Mantel–Haenszel{limits}")
    term = leading_term(crossing)
    strata = measures[~pooled & (measures["term"] == term)].drop(columns="term")
    size = "n" if crossing.are_cases else "weight"
    strata.insert(1, size, crossing.counts.sum(axis=(1, 2)))
    if len(strata) > MOST_STRATA:
        strata = strata.sort_values(size, ascending=False, kind="stable")
    yield Grid.of(strata, f"{term} in each stratum (tidy() has every measure)", MOST_STRATA)


def _directions(crossing: Crossing) -> Iterator[str]:
    x, y = crossing.x, crossing.y
    if crossing.is_fourfold:
        yield f"Odds and risks are of {contrast(crossing)}."
        if crossing.has_errors:
            yield "The std_error of a ratio is that of its log."
    elif crossing.is_ordinal:
        yield (
            f"A positive association is one in which {y.name} moves from {y.levels[0]} toward "
            f"{y.levels[-1]} as {x.name} moves from {x.levels[0]} toward {x.levels[-1]}."
        )
    if crossing.triple.survey is not None:
        yield (
            "Standard errors are linearised. To allow for the design's leverage, limits enlarge "
            "each, and use t on its own df."
        )
    if not crossing.is_stratified:
        directed = "uncertainty and somers_d are" if crossing.is_ordinal else "uncertainty is"
        yield f"The {directed} of {y.name} given {x.name}."
    if crossing.ratings is not None:
        yield "The levels match. Kappa and symmetry have meaning only if both rate the same thing."
