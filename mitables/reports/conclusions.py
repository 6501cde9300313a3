"""What each result shows, in a sentence or two."""

from collections.abc import Iterator
from functools import singledispatch

from mitables.association.identity import Identity
from mitables.association.measures.result import Association
from mitables.association.power import Power
from mitables.association.two_step import TwoStepTest
from mitables.binning.bins import Bins
from mitables.comparison.result import Comparison
from mitables.comparison.stability import Stability
from mitables.inference.independence import MITest
from mitables.models.changes import Changes
from mitables.models.conditional.fit import ConditionalFit
from mitables.models.logit.fit import LogitFit
from mitables.models.loglinear.fit import LoglinearFit
from mitables.models.loglinear.summary import verdict
from mitables.models.misfit import LEVEL, lack_of_fit
from mitables.models.ordinal.fit import OrdinalFit
from mitables.models.predictive import PredictiveFit
from mitables.models.regression import RegressionFit
from mitables.selection.pairs.result import Pairs
from mitables.selection.result import Selection
from mitables.summary import counted, in_words, p_equals

AT_LEVEL = f"At the {LEVEL:.0%} level"
STEADY_SHARE = 0.8


@singledispatch
def conclusion(result: object) -> str:
    """A table concludes nothing."""
    return ""


@conclusion.register
def _of_test(test: MITest) -> str:
    if not test.testable:
        return f"These data cannot test whether {test.null}."
    verb = "reject" if test.pvalue <= LEVEL else "do not reject"
    return f"{AT_LEVEL}, the data {verb} the hypothesis that {test.null} ({_figures(test)})."


@conclusion.register
def _of_own_words(result: TwoStepTest | Association) -> str:
    return result._in_words()


@conclusion.register
def _of_power(power: Power) -> str:
    return (
        f"With {counted(power.n, 'case')}, a test at α = {power.alpha:g} has a chance of "
        f"{power.power:.1%} of rejecting the hypothesis that {power.null}."
    )


@conclusion.register
def _of_loglinear(fit: LoglinearFit) -> str:
    return verdict(fit)


@conclusion.register
def _of_regression(model: RegressionFit) -> str:
    sentences = [*_doubts(model), *_term_findings(model)]
    if model.terms and isinstance(model, PredictiveFit):
        sentences.append(f"The AUC on the training cases is {model.auc:.3f}.")
    if model.terms and model.after_selection:
        sentences.append("The same data chose the terms, so these findings are optimistic.")
    return " ".join(sentences)


def _doubts(model: RegressionFit) -> Iterator[str]:
    """What undermines the findings comes before them."""
    if isinstance(model, PredictiveFit) and (misfit := lack_of_fit(model)):
        yield misfit
    check = model.proportional_odds if isinstance(model, OrdinalFit) else None
    if check is not None and check.pvalue <= LEVEL:
        yield (
            f"The odds are not proportional ({p_equals(check.pvalue)}), so each odds ratio is an "
            "average of unlike ones."
        )
    if isinstance(model, LogitFit | OrdinalFit | ConditionalFit) and model.separation:
        yield "Some cases are predicted perfectly, so the data leave some odds ratios unbounded."


def _term_findings(model: RegressionFit) -> Iterator[str]:
    if not model.terms:
        yield f"The model of {model.response} has no terms but the intercept."
        return
    tests = model.term_tests().assign(order=list(map(len, model.terms)))
    tested = tests.dropna(subset="pvalue")
    found = tested[tested["pvalue"] <= LEVEL]
    conditions = ["the strata"] if isinstance(model, ConditionalFit) else []
    if len(tests) > 1:
        nested = tests["order"].max() > 1
        conditions.append("the terms that do not contain it" if nested else "the other terms")
    given = f", given {in_words(conditions)}" if conditions else ""
    level = f"{AT_LEVEL} for each term{given}" if len(tests) > 1 else f"{AT_LEVEL}{given}"
    claims = []
    if mains := in_words(found["term"][found["order"] == 1]):
        claims.append(f"{model.response} is associated with {mains}")
    if interactions := in_words(found["term"][found["order"] > 1]):
        claims.append(f"there is an interaction on {model.response} for {interactions}")
    if claims:
        yield f"{level}, {'; and '.join(claims)}."
    elif len(tested):
        yield f"{level}, no association with {model.response} is found."
    if untested := in_words(tests["term"][tests["pvalue"].isna()]):
        yield f"These data cannot test {untested}."


@conclusion.register
def _of_changes(changes: Changes) -> str:
    compared = changes._caption
    tests = changes.tidy().dropna(subset="method")  # the first of a sequence has no test
    is_tested = tests["pvalue"].notna() & (tests["method"] != "untestable")
    is_found = is_tested & (tests["pvalue"] <= LEVEL)
    change, effect = {
        "drop": ("dropping", "loss of fit"),
        "add": ("adding", "gain in fit"),
        "sequence": ("the step to", "difference in fit"),
    }[compared.action]
    sentences = []
    if found := in_words(tests["term"][is_found], last="or"):
        sentences.append(f"{AT_LEVEL} for each test, there is a {effect} from {change} {found}.")
    if rest := in_words(tests["term"][is_tested & ~is_found], last="or"):
        opening = "No" if sentences else f"{AT_LEVEL} for each test, no"
        sentences.append(f"{opening} {effect} is found from {change} {rest}.")
    if untested := in_words(tests["term"][~is_tested], last="or"):
        sentences.append(f"These data cannot test {change} {untested}.")
    return " ".join(sentences)


@conclusion.register
def _of_selection(selection: Selection) -> str:
    if not selection.selected:
        return f"No feature was selected for {selection.response}.{_strongest_missed(selection)}"
    features = counted(len(selection.selected), "feature")
    held = f" given {in_words(selection.held)}" if selection.held else ""
    words = (
        f"For {selection.response}{held}, {selection.method} selects {features}: "
        f"{in_words(selection.selected)}."
    )
    if guarantee := selection._outcome.guarantee:
        return f"{words} By this method, {guarantee}."
    if "pvalue" not in selection.steps or selection.method == "mir":
        return f"{words} This method controls no error rate, so it can select noise."
    return words


def _strongest_missed(selection: Selection) -> str:
    if selection.missed.empty:
        return ""
    best = selection.missed.iloc[0]
    return (
        f" The strongest candidate was {in_words([best['term']])}, with {p_equals(best['pvalue'])} "
        f"where it needed {best['needed_pvalue']:.2g}."
    )


@conclusion.register
def _of_identity(identity: Identity) -> str:
    terms = identity.terms
    if not identity.deviance:
        return "There is no information to divide."
    # A term with many df is large by chance alone, so only those that the tests keep are ranked.
    kept = terms[terms["kept"]]
    level = f"At α = {identity.alpha:g} for each variable"
    if kept.empty:
        return f"{level}, no term is significant, so the information may all be chance."
    largest = kept.loc[kept["share"].idxmax()]
    words = (
        f"{level}, the tests keep {len(kept)} of {counted(len(terms), 'term')}. The largest that "
        f"they keep is {largest['term']}, with {largest['share']:.0%} of the information."
    )
    interactions = kept[kept["kind"] == "Int"]
    if len(interactions):
        words += f" Significant interactions carry {interactions['share'].sum():.0%}."
    elif (terms["kind"] == "Int").any():
        words += " No interaction is found."
    if identity.after_selection:
        words += " The same data chose the variables, so these findings are optimistic."
    return words


@conclusion.register
def _of_bins(bins: Bins) -> str:
    if bins.response is None or not bins.labels:
        return f"The bins cover {counted(len(bins.labels), 'column')}."
    tests = bins.tidy()
    level = f"{AT_LEVEL} for each column"
    if found := in_words(tests["term"][tests["adjusted_pvalue"] <= LEVEL]):
        return f"{level}, {bins.response} differs between the bins of {found}."
    return f"{level}, no difference in {bins.response} is found between the bins."


@conclusion.register
def _of_pairs(pairs: Pairs) -> str:
    found = pairs[pairs["adjusted_pvalue"] <= LEVEL]
    names = [f"{a} × {b}" for a, b in zip(found["first"], found["second"], strict=True)]
    level = f"{AT_LEVEL}, allowing for the number of pairs"
    response = pairs._caption.response
    if names:
        return f"{level}, there is an interaction on {response} for {in_words(names, 6)}."
    return f"{level}, no interaction on {response} is found among those listed."


@conclusion.register
def _of_comparison(comparison: Comparison) -> str:
    rows = comparison.tidy().dropna(subset="auc").sort_values("auc", ascending=False, kind="stable")
    if rows.empty:
        return "No fold held two classes, so there is no AUC to compare."
    best = rows.iloc[0]
    close = int((rows["auc"] >= best["auc"] - best["auc_sd"]).sum()) - 1
    words = (
        f"The greatest AUC on the cases left out is {best['auc']:.3f}, by {best['method']} with "
        f"{best['classifier']}, from {best['features']:.1f} features on average."
    )
    if len(rows) > 1:
        words += f" Of the others, {_are(close)} within one standard deviation of it."
        words += " The best of several is flattered by chance."
    return words


@conclusion.register
def _of_stability(stability: Stability) -> str:
    shares = stability.frequencies
    often = f"in at least {STEADY_SHARE:.0%} of the subsamples"
    if steady := in_words(shares.index[shares >= STEADY_SHARE]):
        return f"The features that {stability.method} selects {often}: {steady}."
    return f"No feature is selected by {stability.method} {often}."


def _figures(test: MITest) -> str:
    if test.rao_scott:
        return f"{test.rao_scott}, {p_equals(test.pvalue)}"
    source = "" if test.method == "chi2" else ", not by χ²"
    return f"G² = {test.deviance:,.2f} on {test.df:,} df, {p_equals(test.pvalue)}{source}"


def _are(count: int) -> str:
    return f"{count or 'none'} {'is' if count < 2 else 'are'}"
