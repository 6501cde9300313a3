import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import mitables as mt
from mitables.data.read import read
from mitables.data.source import Source
from mitables.design.learning import learn_design
from mitables.models.logit.read import GRAMMAR
from tests.helpers import as_counts

X = [1, 2, 2, 3, 5, 8, 8, 13, 21, 34, 55, 89]


def learnt(right, data, **options):
    return learn_design(read(f"y ~ {right}", data.assign(y=1), GRAMMAR, **options))


def replayed(design, data):
    return design.matrix(design.read(Source.of_rows(data, "a test")))


# From R 4.4's predict() of each basis, at -3, 4 and 100.
@pytest.mark.parametrize(
    ("term", "x", "expected"),
    [
        (
            "ns(x, df = 3)",
            X,
            "0.24820666527 -0.53477254245 0.28656587718 -0.16701922665 0.37337206894 "
            "-0.20007701585 -0.3790137207 0.36660228915 1.0124114316",
        ),
        (
            "ns(x, knots = c(5, 20), Boundary.knots = c(2, 60))",
            X,
            "0.24209101307 -0.57496615604 0.33287514297 -0.091324792068 0.2229627924 "
            "-0.12908372192 -1.4798534799 0.51465201465 1.9652014652",
        ),
        (
            "ns(x, 3)",
            [0, 0, 0, 0, 0, 1, 2, 3, 4, 9],
            "1.4397120864 -3.2393521943 1.799640108 0.40721308012 0.42487844145 "
            "-0.058848891186 -18.06557377 1.6475409836 17.418032787",
        ),
        (
            "poly(x, 2)",
            X,
            "-0.25739004069 0.38794533681 -0.17933674315 0.12490963223 0.89110848021 1.0694247107",
        ),
        ("poly(x, 2, raw = TRUE)", X, "-3 9 4 16 100 10000"),
        ("scale(x)", X, "-0.85366618973 -0.59479268815 2.9554724764"),
    ],
)
@pytest.mark.parametrize("form", [lambda cases: cases, as_counts])
def test_a_basis_is_that_of_r_from_cases_or_counts(term, x, expected, form):
    design, _ = learnt(f"0 + {term}", form(pd.DataFrame({"x": x})))
    matrix = replayed(design, pd.DataFrame({"x": [-3, 4, 100]}))
    assert_allclose(matrix.ravel(), np.array(expected.split(), float), 1e-9)


FACTORS = [
    "x",
    "k",
    "C(k)",
    "g",
    "o",
    "score(o)",
    "log(x + 1)",
    "scale(sqrt(x))",
    "poly(x, 2)",
    "ns(log1p(x), df = 3)",
    "cut(x, 3)",
    "relevel(g, ref = 'w')",
    "C(k, Treatment(2))",
    "factor(g, levels = c('w', 'u', 'v'))",
    "I(x > 20 & g != 'u')",
    "I(o >= 'mid')",
]
TERMS = st.lists(st.sampled_from(FACTORS), min_size=1, max_size=2).map(":".join)


@given(st.lists(TERMS, min_size=1, max_size=4), st.lists(st.integers(0, 59), min_size=1))
def test_a_design_replays_exactly_on_its_own_rows_in_any_batch(terms, batch):
    rng = np.random.default_rng(0)
    order = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
    data = pd.DataFrame(
        {
            "x": rng.gamma(2, 10, 60).astype(np.float32),
            "k": rng.integers(0, 4, 60),
            "g": rng.choice([*"uvw"], 60),
            "o": pd.Categorical.from_codes(rng.integers(0, 3, 60), dtype=order),
        }
    )
    design, rows = learnt(" + ".join(terms), data)
    matrix = design.matrix(rows)
    assert matrix.shape == (60, len(design.names))
    assert_array_equal(replayed(design, data.iloc[batch].astype({"o": str})), matrix[batch])


def test_a_column_as_levels_and_as_a_number_is_two_factors(rng):
    data = pd.DataFrame({"k": np.arange(200) % 4, "g": rng.choice(["u", "v"], 200)})
    model = mt.logit("y ~ C(k) + g + k:g", data.assign(y=rng.integers(0, 2, 200)))
    assert model.params.count() == 6


def test_a_basis_learns_before_other_columns_drop_rows_as_in_r():
    data = pd.DataFrame({"x": X, "z": [np.nan, np.nan, *range(10)]})
    whole, _ = learnt("ns(x, 3) + scale(x)", data)
    design, rows = learnt("ns(x, 3) + scale(x) + z", data)
    assert_allclose(design.matrix(rows)[:, :-1], replayed(whole, data)[2:])


def test_a_categorical_of_many_numbers_warns_and_its_score_is_the_slope():
    events = np.repeat([1, 1, 2, 3, 3], 8)
    ramp = pd.DataFrame({"x": pd.Categorical(range(1, 41)), "yes": events, "no": 4 - events})
    with pytest.warns(mt.MitablesWarning, match=r"40 numbers as categories.*score\(x\)"):
        mt.logit("cbind(yes, no) ~ x", ramp)
    slope = mt.logit("cbind(yes, no) ~ score(x)", ramp).params.iloc[1]
    assert slope == pytest.approx(0.081014, abs=1e-6)
