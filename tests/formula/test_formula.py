import pandas as pd
import pytest

import mitables as mt
from mitables.formula.formula import Formula, Names, quote


def terms(formula, columns="yabc"):
    names = Names(list(columns))
    right = Formula(formula, names).resolve()[1]
    return [":".join(names.labels[f.columns[0]] for f in term) for term in right.terms]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ . - c", "a b"),
        ("y~.", "a b c"),
        ("y ~ (a+b+c)^2", "a b c a:b a:c b:c"),
        ("y ~ .^2 - a:b", "a b c a:c b:c"),
        ("y ~ a * b + c", "a b c a:b"),
        ("y ~ a^2", "a"),
        ("y ~ . - (a + b)", "c"),
        ("y ~ . | b", "a c"),
        ("y ~ C(a) + factor(b) + a", "a b"),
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
        ("y ~ log(a)", r"log\(\) is not available"),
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
