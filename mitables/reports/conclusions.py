"""What each result shows, in a sentence or two."""

from functools import singledispatch

from mitables.association.identity import Identity
from mitables.association.measures.result import Association
from mitables.association.power import Power
from mitables.association.two_step import TwoStepTest
from mitables.binning.bins import Bins
from mitables.comparison.result import Comparison
from mitables.comparison.stability import Stability
from mitables.inference.independence import MITest
from mitables.models.loglinear.fit import LoglinearFit
from mitables.models.predictive import PredictiveFit
from mitables.models.regression import RegressionFit
from mitables.models.summary import LEVEL
from mitables.selection.pairs.result import Pairs
from mitables.selection.result import Selection
from mitables.summary import counted, in_words, p_equals

AT_LEVEL = f"At the {LEVEL:.0%} level"


@singledispatch
def conclusion(result: object) -> str:
    """A table concludes nothing."""
    return ""


@conclusion.register
def _of_test(test: MITest) -> str:
    if not test.testable:
        return f"These data cannot test whether {test.null}."
    verb = "reject" if test.pvalue < LEVEL else "do not reject"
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
    if not fit.converged:
        return "The fit did not converge, so nothing should be concluded from it."
    if not fit.df:
        return "The model fits exactly, which leaves nothing to test."
    if fit.method == "untestable":
        return "These data cannot test the model's fit."
    verdict = "the model does not fit" if fit.pvalue < LEVEL else "no lack of fit is found"
    return (
        f"{AT_LEVEL}, {verdict} ({_figures(fit)}). For an exact fit, {fit.dissimilarity:.1%} of "
        "the cases would have to move."
    )


@conclusion.register
def _of_logit(model: RegressionFit) -> str:
    if not model.terms:
        return f"The model of {model.response} has no terms but the intercept."
    tests = model.term_tests()
    terms = tests["term"][tests["pvalue"] < LEVEL]
    verb = "is" if len(terms) < 2 else "are"
    words = f"{AT_LEVEL}, {in_words(terms) or 'no term'} {verb} associated with {model.response}, "
    if isinstance(model, PredictiveFit):
        words += f"given the other terms. The AUC on the training cases is {model.auc:.3f}."
    else:
        words += "given the strata and the other terms."
    if untested := in_words(tests["term"][tests["pvalue"].isna()]):
        words += f" These data cannot test {untested}."
    if model.after_selection:
        words += " The same data chose the terms, so these findings are optimistic."
    return words


@conclusion.register
def _of_selection(selection: Selection) -> str:
    if not selection.selected:
        return f"No feature was selected for {selection.response}.{_strongest_missed(selection)}"
    features = counted(len(selection.selected), "feature")
    words = (
        f"For {selection.response}, {selection.method} selects {features}: "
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
    largest = terms.loc[terms["share"].idxmax()]
    interactions = terms[terms["kind"] == "Int"]
    return (
        f"The largest term is {largest['term']}, with {largest['share']:.0%} of the information. "
        f"Interactions carry {interactions['share'].sum():.0%}; of {len(interactions)}, "
        f"{_are(int(interactions['kept'].sum()))} significant."
    )


@conclusion.register
def _of_bins(bins: Bins) -> str:
    if bins.response is None or not bins.labels:
        return f"The bins cover {counted(len(bins.labels), 'column')}."
    tests = bins.tidy()
    found = in_words(tests["term"][tests["adjusted_pvalue"] < LEVEL]) or "no column"
    return f"{AT_LEVEL} for each column, {bins.response} differs between the bins of {found}."


@conclusion.register
def _of_pairs(pairs: Pairs) -> str:
    found = pairs[pairs["adjusted_pvalue"] < LEVEL]
    names = [f"{a} × {b}" for a, b in zip(found["first"], found["second"], strict=True)]
    return (
        f"{AT_LEVEL}, allowing for the number of pairs, there is an interaction on "
        f"{pairs._caption.response} for {in_words(names, 6) or 'none of those listed'}."
    )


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
    return words


@conclusion.register
def _of_stability(stability: Stability) -> str:
    shares = stability.frequencies
    steady = in_words(shares.index[shares >= 0.8]) or "no feature"
    return f"In at least 80% of the subsamples, {stability.method} selects {steady}."


def _figures(test: MITest | LoglinearFit) -> str:
    if test.rao_scott:
        return f"{test.rao_scott}, {p_equals(test.pvalue)}"
    return f"G² = {test.deviance:,.2f} on {test.df:,} df, {p_equals(test.pvalue)}"


def _are(count: int) -> str:
    return f"{count or 'none'} {'is' if count < 2 else 'are'}"
