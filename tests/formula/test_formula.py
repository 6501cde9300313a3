import contextlib
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mitables as mt
from mitables.formula.formula import Formula, Grammar, Left
from mitables.formula.functions import SIGNATURES
from mitables.formula.names import Names, quote
from mitables.formula.syntax import parse

GRAMMAR = Grammar("a test", Left.RESPONSE, given=True, offset=True)


def terms(text, columns="yabc"):
    formula = Formula.resolve(parse(text), Names(list(columns)), GRAMMAR)
    names = [*columns, *(variable.name for variable in formula.derived)]
    return [
        ":".join(formula.labels.get(f, names[f.columns[0]]).replace(" ", "") for f in term)
        for term in formula.right.terms
    ]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ . - c", "a b"),
        ("y~.", "a b c"),
        ("y ~ (a+b+c)^2", "a b c a:b a:c b:c"),
        ("y ~ .^2 - a:b", "a b c a:c b:c"),
        ("y ~ a * b + c", "a b c a:b"),
        ("y ~ a/b + c %in% a", "a a:b c:a"),
        ("y ~ b:a + a:b", "b:a"),
        ("y ~ np.log(a) + log(a) + I(a^2) + I(a ** 2)", "np.log(a) I(a^2)"),
        ("y ~ ns(a, 3) + ns(df = 3, x = a) + ns(a, 4)", "ns(a,3) ns(a,4)"),
        ("log(y) ~ . + offset(log(c))", "a b"),
        ("cbind(y, a - y) ~ .", "b c"),
        ("y ~ . + C(a) + relevel(b, 2) + log(c)", "C(a) relevel(b,2) c log(c)"),
        ("y ~ . - C(a)", "b c"),
        ("y ~ I(a > 1 | b < 2) | c", "I(a>1|b<2)"),
        ("y ~ . - (a + b)", "c"),
        ("y ~ . | b", "a c"),
        ("y ~ C(a) + factor(b) + factor(a) + a", "C(a) factor(b) a"),
        ("y ~ 1", ""),
        ("y ~\n a +\n b", "a b"),
    ],
)
def test_terms_read_as_in_r(formula, expected):
    assert terms(formula) == expected.split()


@pytest.mark.parametrize(
    "name",
    [
        "a b",
        "D-Dimer",
        "class",
        "C",
        " Age",
        "Sepal.Length",
        "größe",
        "a`b\\",
        "x ~ y | (z)",
        "1st",
    ],
)
def test_awkward_names_are_reachable_and_keep_their_spelling(name):
    data = pd.DataFrame({"y": [0, 1], name: [0, 1]})
    assert mt.xtabs("~ .", data).names == ["y", name]
    assert mt.xtabs(f"~ y * C({quote(name.strip())})", data).names == ["y", name]


def test_names_are_never_run_as_code(tmp_path):
    name = f"open({str(tmp_path / 'made')!r}, 'w')"
    data = pd.DataFrame({"y": [0, 1], name: [0, 1]})
    assert mt.xtabs("~ .^2", data).names == ["y", name]
    with pytest.raises(mt.FormulaError):
        mt.xtabs(f"~ y + {name}", data)
    assert not list(tmp_path.iterdir())


def test_columns_may_be_named_by_numbers():
    assert mt.xtabs("~ `1` + .", pd.DataFrame([[0, 1], [1, 0]])).names == [1, 0]


def test_the_dot_spans_100_000_columns_without_algebra():
    assert len(terms("y ~ . - x7", ["y", *(f"x{j}" for j in range(100_000))])) == 99_999


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y", 'no "~"'),
        ("y ~", "nothing after"),
        ("y ~ a +", "missing after"),
        ("y ~ a b", "operator is missing"),
        ("y ~ (a + b", "never closed"),
        ("y ~ a + b)", "never opened"),
        ("y ~ a ~ b", "A formula reads"),
        ("y ~ a | b | c", "A formula reads"),
        ("y ~ lg(a)", r"lg\(\) is not a function.*Did you mean 'log'"),
        ("y ~ a^2", r"write I\(a\^2\)"),
        ("y ~ a + 2 * b", r"write I\(2 \* b\)"),
        ("y ~ a > 1", r"write I\(a > 1\)"),
        ("y ~ a + (1 | b)", "no random effects"),
        ("y ~ log(ns(a, 3))", "must be outermost"),
        ("y ~ cut(a)", "needs 'x', 'breaks'"),
        ("y ~ poly(a, 2.5)", "degree must be a whole number"),
        ("y ~ C(a, Sum)", "only contrast is Treatment"),
        ("y ~ log(2)", "uses no column"),
        ("cbind(y) ~ a", "takes two counts"),
        ("y ~ " + "(" * 500 + "a" + ")" * 500, "40 deep"),
        ("y ~ `a", "back-ticks"),
        ("y ~ a^b", "Cannot read"),
        ("y ~ y", "two parts"),
        ("y ~ a | a", "two parts"),
        ("y ~ D-Dimer", "as `D-Dimer`"),
        ("y ~ agee", "Did you mean ' Age'"),
        ("y ~ .^9", "too large"),
        (None, "as text"),
    ],
)
def test_a_bad_formula_is_explained(formula, message):
    with pytest.raises(mt.MitablesError, match=message):
        terms(formula, ["y", "a", "b", "c", "D-Dimer", " Age", *(f"x{j}" for j in range(40))])


WORDS = [*"abg.+-*:^/()[]|&!<>=,~`'0129", "==", "%in%", "%%", "**", "1e400", "'u'", "TRUE", "Inf"]
WORDS += [f"{name}(" for name in (*SIGNATURES, "cbind", "c", "Q", "Treatment", "eval", "open")]
WORDS += ["df=", "ref=", "levels=", "knots=", "__import__('os')", "lambda: 0"]
LEAVES = st.sampled_from(["a", "b", "g", ".", "0", "2", "'u'", "c(1, 3)", "TRUE"])
TREES = st.recursive(
    LEAVES,
    lambda parts: (
        st.builds("({} {} {})".format, parts, st.sampled_from([*"+-*:^/<&|", "==", "%in%"]), parts)
        | st.builds("{}({})".format, st.sampled_from(list(SIGNATURES)), parts)
        | st.builds("{}({}, {})".format, st.sampled_from(list(SIGNATURES)), parts, LEAVES)
    ),
    max_leaves=5,
)
SOUP = st.lists(st.sampled_from(WORDS), max_size=9).map(" ".join)
COMPILED = []
sys.addaudithook(lambda event, args: COMPILED.append(args[0]) if event == "compile" else None)


@settings(max_examples=600)
@given(TREES | SOUP | st.text(max_size=12))
def test_any_text_resolves_or_is_a_formula_error_and_is_never_compiled(right):
    COMPILED.clear()
    with contextlib.suppress(mt.FormulaError):
        terms(f"y ~ {right}", "yabg")
    assert not COMPILED


@settings(max_examples=400)
@given(TREES)
def test_any_formula_fits_or_explains_itself(right):
    rows = np.arange(24)
    data = pd.DataFrame({"y": rows % 2, "a": rows % 13 + 1.0, "b": rows % 3, "g": [*"uvww"] * 6})
    with warnings.catch_warnings(), contextlib.suppress(mt.MitablesError):
        warnings.simplefilter("ignore", mt.MitablesWarning)
        assert np.isfinite(mt.logit(f"y ~ {right}", data).deviance)
