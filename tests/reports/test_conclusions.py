"""Each conclusion is read back, and checked against its result's own numbers and model."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, assume, example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mitables as mt
from mitables.models.conditional.fit import ConditionalFit
from mitables.reports.conclusions import conclusion
from tests.gallery import results
from tests.helpers import table_of

LEVEL = 0.05
NAMES = ["Y", "A", "B"]
READERS = {}
# A failure is reported as found, since shrinking it would refit hundreds of models.
UNSHRUNK = settings(phases=[Phase.explicit, Phase.generate])


def reads(*kinds):
    def register(reader):
        READERS.update(dict.fromkeys(kinds, reader))
        return reader

    return register


def check(result):
    words = conclusion(result)
    assert not re.search(r"\bnan\b|\bNone\b|  |\w\.\.(?!\.)|= [,)]", words), words
    assert words.endswith(".")
    READERS[type(result).__name__](result, words)


def listed(pattern, words):
    """The names in the pattern's group, which is "a, b and c"."""
    found = re.search(pattern, words)
    return set(re.split(", | and | or ", found[1])) if found else set()


def quotes(words, *pvalues):
    """Whether the p-values in the words are these, in order, to the digits that are shown."""
    shown = re.findall(r"\bp ([=<]) \(?(\d+(?:\.(\d+))?)(?: ± [\d.]*\d\)?)?(?:e(-\d+))?", words)

    def agrees(pvalue, sign, number, decimals, power):
        last_digit = 10.0 ** (int(power or 0) - len(decimals))
        value = float(f"{number}e{power or 0}")
        if sign == "<":
            return pvalue <= value
        return abs(pvalue - value) <= 0.51 * last_digit

    return len(shown) == len(pvalues) and all(
        agrees(pvalue, *parts) for pvalue, parts in zip(pvalues, shown, strict=True)
    )


def odds_ratio_in(words, table):
    """The Mantel–Haenszel ratio that the words describe, from the counts."""
    pattern = r"(\w+) = (\w+), for (\w+) = (\w+) against (\w+)"
    outcome, event, factor, level, baseline = re.search(pattern, words).groups()
    rest = [name for name in table.names if name not in (outcome, factor)]
    counts = table.margin(outcome, factor, *rest).to_numpy()
    counts = counts.reshape(*counts.shape[:2], -1)
    events = counts[list(map(str, table.levels[outcome])).index(event)]
    others = counts.sum(axis=0) - events
    one, two = map(list(map(str, table.levels[factor])).index, (level, baseline))
    n = np.maximum(counts.sum(axis=(0, 1)), 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return (events[one] * others[two] / n).sum() / (others[one] * events[two] / n).sum()


@reads("MITest")
def read_test(test, words):
    assert test.null in words
    assert ("cannot test" in words) == (not test.testable)
    if test.testable:
        assert ("the data reject" in words) == (test.pvalue <= LEVEL)
        assert quotes(words, test.pvalue)
        assert f"{test.deviance:,.2f} on {test.df} df" in words


@reads("TwoStepTest")
def read_two_step(test, words):
    varies = test.interaction.pvalue <= test.alpha_interaction
    common = not varies and test.partial.pvalue <= test.alpha_partial
    assert words.startswith("The association of") == varies
    assert words.startswith("There is an association") == common
    assert "no evidence" not in words
    for quoted, alpha in re.findall(r"\((p [^a-df-z]*), against α = ([\d.]+)\)", words):
        steps = [(test.interaction, test.alpha_interaction), (test.partial, test.alpha_partial)]
        assert any(
            quotes(quoted, step.pvalue) and float(alpha) == pytest.approx(own, rel=0.005)
            for step, own in [*steps, (test.cmi, test.alpha)]
        )
    if varies or common:
        assert ("does not reject" in words) == (test.cmi.pvalue > test.alpha)
    else:
        dissent = [p for p in (test.cmi.pvalue, test.cmh.pvalue) if p <= test.alpha]
        assert quotes(words.partition("the hypothesis")[0] if "Taken" in words else "", *dissent)
    if stated := re.search("Odds ratios are of .*", str(test.summary())):
        assert_allclose(odds_ratio_in(stated[0], test.table), test.mantel_haenszel.estimate)


@reads("Association")
def read_association(result, words):
    pvalues = result.tests.set_index("term")["pvalue"].dropna()
    if "cannot test" in words:
        assert not {"fisher", "trend", "pearson"} & set(pvalues.index)
        return
    name, denial = re.search(r"the (\w+) test finds (no )?evidence", words, re.I).groups()
    alpha = 1 - result.level
    assert bool(denial) == (pvalues[name.lower()] > alpha)
    dissents = bool(denial) and pvalues.get("pearson", 1) <= alpha
    assert quotes(words, pvalues[name.lower()], *[pvalues.get("pearson")] * int(dissents))
    if ratio := re.search(r"odds ratio ([\d.e+-]+|inf)", words):
        assert float(ratio[1]) == pytest.approx(odds_ratio_in(words, result.table), rel=0.005)


@reads("Power")
def read_power(power, words):
    n, alpha, chance = re.search(r"([\d,]+) cases?, .* = ([\d.]+) .* ([\d.]+)%", words).groups()
    assert (int(n.replace(",", "")), float(alpha)) == (power.n, power.alpha)
    assert float(chance) == pytest.approx(100 * power.power, abs=0.051)


@reads("LoglinearFit")
def read_loglinear(fit, words):
    if "fits exactly" in words:
        assert fit.deviance == pytest.approx(0, abs=1e-4)
    elif "cannot test" in words:
        assert fit.method == "untestable"
    else:
        assert ("does not fit" in words) == (fit.pvalue <= LEVEL) != ("no lack of fit" in words)
        assert quotes(words, fit.pvalue)
    assert fit.summary().blocks[0] == f"Conclusion: {words}"  # before what the model assumes


@reads("LogitFit", "OrdinalFit", "ConditionalFit")
def read_regression(model, words):
    pvalues = model.term_tests().set_index("term")["pvalue"]
    found = set(pvalues.index[pvalues <= LEVEL])
    assert listed(r"is associated with ([^.;]*)", words) == {t for t in found if ":" not in t}
    assert listed(r"interaction on \w+ for ([^.;]*)", words) == {t for t in found if ":" in t}
    assert listed(r"cannot test ([^.]*)", words) == set(pvalues.index[pvalues.isna()])
    assert ("no association" in words) == (pvalues.notna().any() and not found)
    assert ("predicted perfectly" in words) == bool(model.separation)
    assert ("optimistic" in words) == (model.after_selection and bool(model.terms))
    has_table = not isinstance(model, ConditionalFit) and model.grouped_df
    misfits = bool(has_table) and model.grouped_pvalue is not None and model.grouped_pvalue < LEVEL
    assert words.startswith("The model does not fit") == misfits
    parallel = getattr(model, "proportional_odds", None)
    assert ("not proportional" in words) == (parallel is not None and parallel.pvalue < LEVEL)
    if auc := re.search(r"AUC .* is (\d\.\d+)", words):
        assert float(auc[1]) == pytest.approx(model.auc, abs=0.00051)


@reads("Changes")
def read_changes(changes, words):
    tests = changes.tidy().dropna(subset="method")
    tested = tests[tests["pvalue"].notna() & (tests["method"] != "untestable")]
    found = tested["pvalue"] <= LEVEL
    change = "from (?:dropping|adding|the step to) ([^.]*)"
    assert listed(f"there is a [a-z ]*{change}", words) == set(tested["term"][found])
    assert listed(f"is found {change}", words) == set(tested["term"][~found])
    assert ("cannot test" in words) == (len(tested) < len(tests))


@reads("Selection")
def read_selection(selection, words):
    assert listed(r"features?: ([^.]*)", words) == set(selection.selected)
    if selection.selected:
        assert f"selects {len(selection.selected)} feature" in words
        assert ("is held to" in words) == (selection.method == "stepwise")
    elif len(selection.missed):
        assert quotes(words, selection.missed["pvalue"].iloc[0])


@reads("Identity")
def read_identity(identity, words):
    kept = identity.terms.query("kept")
    if kept.empty:
        assert re.search("no term is significant|no information", words)
        return
    term, share = re.search(r"keep is (.*), with (\d+)%", words).groups()
    assert kept.set_index("term")["share"][term] == kept["share"].max()
    assert int(share) == pytest.approx(100 * kept["share"].max(), abs=0.51)
    assert ("Significant interactions" in words) == (kept["kind"] == "Int").any()


@reads("Bins")
def read_bins(bins, words):
    found = bins.tidy().query("adjusted_pvalue <= 0.05")["term"]
    assert listed(r"differs between the bins of ([^.]*)", words) == set(found)


@reads("Pairs")
def read_pairs(pairs, words):
    found = pairs.tidy().query("adjusted_pvalue <= 0.05")
    names = {f"{a} × {b}" for a, b in zip(found["first"], found["second"], strict=True)}
    assert listed(r"an interaction on \w+ for ([^.]*)", words) == names


@reads("Comparison")
def read_comparison(comparison, words):
    aucs = comparison.tidy().set_index("method")["auc"]
    auc, method = re.search(r"is ([\d.]+), by (\w+)", words).groups()
    assert aucs[method] == aucs.max() == pytest.approx(float(auc), abs=0.00051)


@reads("Stability")
def read_stability(stability, words):
    shares = stability.frequencies
    assert listed(r"80% of the subsamples: ([^.]*)", words) == set(shares.index[shares >= 0.8])


def test_every_kind_of_conclusion_has_a_reader():
    concluding = {type(each).__name__ for each in results().values() if conclusion(each)}
    assert concluding == set(READERS)
    for kind in set(conclusion.registry) - {object}:
        assert any(isinstance(each, kind) for each in results().values()), kind


@st.composite
def cases(draw, classes=2, sizes=(25, 80, 600)):
    """From sparse to dense, and from no effect to strong ones with an interaction."""
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    shape = classes, draw(st.integers(2, 3)), draw(st.integers(2, 3))
    logs = draw(st.sampled_from([0, 0.4, 1])) * rng.normal(size=shape)
    logs += draw(st.sampled_from([0, 0.8])) * rng.normal(size=(*shape[:2], 1))
    shares = np.exp(logs).ravel() / np.exp(logs).sum()
    cells = rng.choice(shares.size, draw(st.sampled_from(sizes)), p=shares)
    frame = pd.DataFrame(dict(zip(NAMES, np.unravel_index(cells, shape), strict=True)))
    assume(frame.nunique().tolist() == list(shape))
    return frame.apply(pd.Categorical, ordered=True)


def with_number(data):
    return data.assign(X=np.sin(np.arange(len(data))) + 0.5 * data["A"].cat.codes)


ANALYSES = {
    "test": lambda d: mt.mi_test("Y ~ A | B", d),
    "two_step": lambda d: mt.two_step_test("Y ~ A | B", d),
    "two_step_at_10": lambda d: mt.two_step_test("Y ~ A | B", d, alpha=0.1, alpha_interaction=0.02),
    "association": lambda d: mt.association("Y ~ A", d),
    "stratified": lambda d: mt.association("Y ~ A | B", d, level=0.9),
    "power": lambda d: mt.mi_power("Y ~ A", d, n=5_000),
    "loglinear": lambda d: mt.loglin("~ Y*B + A*B", d),
    "logit": lambda d: mt.logit("Y ~ A + B", d),
    "crossed": lambda d: mt.logit("Y ~ A * B", d),
    "conditional": lambda d: mt.logit("Y ~ A | B", d),
    "drop1": lambda d: mt.logit("Y ~ A + B", d).drop1(),
    "add1": lambda d: mt.loglin("~ .", d, method="chi2").add1(),
    "anova": lambda d: mt.anova(*(mt.logit(f"Y ~ {f}", d) for f in ("1", "A", "A + B"))),
    "selection": lambda d: mt.mi_select("Y ~ .", d),
    "filter": lambda d: mt.mi_select("Y ~ .", d, method="mim", k=1),
    "identity": lambda d: mt.mi_identity("Y ~ A + B", d, order="given"),
    "bins": lambda d: mt.discretize("Y ~ X", with_number(d), method="quantile", bins=3),
    "pairs": lambda d: mt.mi_pairs("Y ~ A + B", d),
    "stability": lambda d: mt.stability("Y ~ .", d, method="mim", k=1, resamples=5),
}


@pytest.mark.parametrize("analysis", ANALYSES)
@settings(UNSHRUNK, max_examples=15)
@given(data=cases())
def test_a_conclusion_is_true_of_its_result(analysis, data):
    check(ANALYSES[analysis](data))


@settings(UNSHRUNK, max_examples=15)
@given(cases(classes=3))
def test_an_ordinal_conclusion_is_true_of_its_result(data):
    check(mt.ologit("Y ~ A + B", data))


@settings(UNSHRUNK, max_examples=4)
@given(cases(sizes=(200,)))
def test_a_comparison_names_its_best(data):
    check(mt.compare("Y ~ .", data, methods=["mim"], baselines=["all"], folds=2))


def test_steps_that_find_nothing_do_not_hide_tests_that_do():
    strata = (
        [[0, 6], [0, 5]],
        [[3, 3], [0, 6]],
        [[6, 0], [2, 4]],
        [[5, 1], [6, 0]],
        [[2, 0], [5, 0]],
    )
    test = mt.two_step_test("x ~ y | z", table_of(*strata))
    check(test)
    assert conclusion(test).startswith("The evidence is mixed. Taken alone at α = 0.05, the CMI")
    assert "independence" not in repr(test)


def test_a_logit_that_does_not_fit_says_so_first(ucb):
    model = mt.logit("Admit ~ Gender + Dept", ucb)
    assert conclusion(model).startswith("The model does not fit")
    assert "baseline: Gender = Male and Dept = A" in str(model.summary())


def test_variables_that_stand_alone_share_a_sentence(titanic):
    reading = mt.loglin("~ . + Class:Sex", titanic).summary().blocks[1]
    assert re.findall("It assumes that (.*)", reading) == [
        "Age and Survived are each independent of all the other variables."
    ]


def test_a_rejected_model_never_quotes_a_bound_above_the_level():
    rng = np.random.default_rng(1)
    for _ in range(4):
        data = pd.DataFrame(rng.random((4_000, 8)) < 0.45, columns=list("abcdefgh"))
        data["h"] = np.where(rng.random(4_000) < 0.25, data["g"], data["h"])
        words = conclusion(mt.loglin("~ . + a:b", data, method="simulate"))
        assert "does not fit" in words
        assert all(float(bound) <= LEVEL for bound in re.findall(r"p < ([\d.e-]+)", words))


def test_a_stated_odds_ratio_is_of_the_levels_that_it_names(ucb):
    table = mt.xtabs("~ Admit + Gender", ucb)
    ratio = odds_ratio_in(mt.mi_test("Admit ~ Gender", table, odds_ratio=2).null, table)
    assert mt.mi_test("Admit ~ Gender", table, odds_ratio=ratio).deviance < 1e-9


TERMS = ["a", "b", "c", "a:b", "a:c", "b:c", "symm(a, b)", "diag(a, b)", "score(a):score(b)"]
TERMS += ["symm(a, b):c", "diag(a, b):a", "w"]


def is_sum_of(logs, known, *margins):
    """Whether the known cells of `logs` are a sum of functions of these sets of variables."""
    codes = dict(zip("abc", np.indices(logs.shape), strict=True))
    codes["s"] = codes["a"] * codes["b"] + 10 * (codes["a"] + codes["b"])  # the unordered pair
    keys = [sum(codes[name] * 100**i for i, name in enumerate(m))[known] for m in margins]
    design = np.hstack([key[:, None] == np.unique(key) for key in keys]).astype(float)
    return np.allclose(design @ np.linalg.lstsq(design, logs[known])[0], logs[known], atol=1e-4)


@settings(UNSHRUNK, max_examples=80)
@given(st.sets(st.sampled_from(TERMS), max_size=5), st.booleans(), st.booleans())
@example({"symm(a, b)"}, False, False)
@example({"symm(a, b)"}, True, False)
@example({"symm(a, b)"}, False, True)
@example({"a", "b", "symm(a, b)"}, False, False)
@example({"a", "b", "diag(a, b)"}, True, False)
@example({"a", "b", "diag(a, b):a"}, False, False)
@example({"a:b", "a:c", "b:c"}, False, False)
@example({"a", "b"}, True, False)
@example({"a", "b"}, False, True)
def test_what_a_model_is_said_to_assume_holds_in_its_fit(terms, has_offset, has_hole):
    rng = np.random.default_rng(0)
    shape = (4, 4, 2)
    cells = pd.DataFrame(dict(zip("abc", np.indices(shape).reshape(3, -1), strict=True)))
    possible = ~((cells["a"] == 0) & (cells["b"] == 1) & has_hole).to_numpy().reshape(shape)
    time = rng.uniform(1, 4, shape) if has_offset else np.ones(shape)
    cells = cells.apply(pd.Categorical, ordered=True).assign(
        Freq=(rng.integers(5, 90, shape) * possible).ravel(), w=rng.normal(size=32), t=time.ravel()
    )
    right = " + ".join(["a + b + c", *["offset(log(t))"] * has_offset])
    holes = {"structural_zeros": {"a": 0, "b": 1}} if has_hole else {}
    fit = mt.loglin(f"Freq ~ {right}", cells, method="chi2", **holes)
    fit = fit.update("~ " + " + ".join(["c", *sorted(terms)]))
    words = " ".join(fit.summary().blocks[1].split())
    counts = fit.fitted.to_numpy().reshape(shape)
    logs, rates = (np.log(np.where(possible, each, 1)) for each in (counts, counts / time))
    everywhere = np.ones(shape, bool)

    for x, quasi, rest in re.findall(r"(\w) is (quasi-)?independent of ([^.]*)", words):
        given_names = "".join(listed(r" given (.*)", rest))
        assert quasi or possible.all()
        assert is_sum_of(logs, possible, x + given_names, "abc".replace(x, ""))
    for x, rest in re.findall(r"rate ratios of (\w) do not vary with ([^.]*)", words):
        near = "".join(set("abc") - listed("(.*)", rest))
        assert is_sum_of(rates, possible, near, "abc".replace(x, ""))
    for x in re.findall(r"(?:levels of (\w) are equally likely)", words):
        assert is_sum_of(np.log(counts), everywhere, "abc".replace(x, ""))
    for x in re.findall(r"(\w) has no effect", words):
        assert is_sum_of(rates, possible, "abc".replace(x, ""))
    off_diagonal = possible & ~np.eye(4, dtype=bool)[:, :, None]
    claims = {
        "mutually independent": possible.all() and is_sum_of(logs, possible, *"abc"),
        "mutually quasi-independent": is_sum_of(logs, possible, *"abc"),
        "multiply the rate": is_sum_of(rates, possible, *"abc"),
        "is the same at every level": is_sum_of(rates, possible, *combinations("abc", 2)),
        "assumes quasi-independence": is_sum_of(logs, off_diagonal, "ac", "bc"),
        "assumes quasi-symmetry": is_sum_of(rates, possible, "sc", "ac", "bc"),
        "matches its mirror image": is_sum_of(logs, possible, "sc"),
        "rate of its mirror image": is_sum_of(rates, possible, "sc"),
        "margins are alike": np.allclose(counts.sum(axis=0), counts.sum(axis=1)),
        "It is decomposable": possible.all() and not has_offset,
    }
    assert not [claim for claim, holds in claims.items() if claim in words and not holds], words
