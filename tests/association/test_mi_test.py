import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy import stats

import mitables as mt
from tests import designs
from tests.helpers import as_cases, as_counts, coded_rows, plausible_rate, table_of


@given(coded_rows("xyz"))
def test_deviance_is_twice_n_times_the_information(rows):
    test, table = mt.mi_test("y ~ x | z", rows), mt.xtabs("~ .", rows)
    assert test.deviance == pytest.approx(2 * len(rows) * table.mi("y", "x", "z"), abs=1e-10)
    assert 0 < test.pvalue <= 1


@given(coded_rows("xyz", most_rows=120, levels=5))
def test_nothing_depends_on_labels_row_order_sides_or_the_form_of_the_data(rows):
    test = mt.mi_test("y ~ x | z", rows)
    for other in (
        mt.mi_test("x ~ y | z", rows[::-1]),
        mt.mi_test("y ~ x | z", (rows * 3 % 5).astype(str)),
        mt.mi_test("y ~ x | z", as_counts(rows)),
        mt.mi_test("y ~ x | z", mt.xtabs("~ z + x + y", rows)),
    ):
        found = (other.deviance, other.df, other.pvalue)
        assert found == pytest.approx((test.deviance, test.df, test.pvalue), rel=1e-9, abs=1e-12)


@pytest.mark.parametrize(
    ("strata", "deviance", "df"),
    [
        ([[[5, 0], [0, 5]]], 13.862944, 1),
        ([[[8, 2], [2, 8]]], 7.709790, 1),
        ([[[8, 2, 0], [2, 8, 0]]], 7.709790, 1),
        ([[[4, 0], [3, 5]]], 5.715627, 1),
        ([[[30, 10], [10, 30]]], 20.929926, 1),
        ([[[0, 3, 6], [4, 0, 9], [7, 5, 0]]], 28.72007, 4),
        ([[[241, 54], [369, 0]]], 93.6554, 1),
        ([[[8, 2], [2, 8], [5, 5]], [[8, 2], [2, 8], [9, 1]]], 20.621500, 4),
    ],
)
def test_known_deviances(strata, deviance, df):
    test = mt.mi_test("x ~ y | z", table_of(*strata))
    assert (test.deviance, test.df) == (pytest.approx(deviance, rel=1e-6), df)


def test_a_dense_table_gets_the_textbook_p_value(ucb):
    test = mt.mi_test("Admit ~ Gender | Dept", ucb)
    assert (test.deviance, test.df, test.method) == (pytest.approx(21.7355067781), 6, "chi2")
    assert test.pvalue == pytest.approx(0.00135199265)
    assert test == mt.mi_test("Admit ~ Gender | Dept", as_cases(ucb))


def test_a_small_table_gets_the_exact_tail():
    table, exact = table_of([[8, 2, 0], [2, 8, 0]]), stats.fisher_exact([[8, 2], [2, 8]]).pvalue
    assert mt.mi_test("x ~ y", table, method="chi2").pvalue == pytest.approx(0.005492, abs=1e-6)
    assert mt.mi_test("x ~ y", table).pvalue == pytest.approx(exact)
    permuted = mt.mi_test("x ~ y", table, method="permutation", permutations=100_000)
    assert permuted.pvalue == pytest.approx(exact, abs=0.002)


def test_zero_df_is_untestable():
    test = mt.mi_test("x ~ y | z", table_of([[3, 4], [0, 0]], [[0, 0], [2, 5]]))
    assert (test.deviance, test.df, test.pvalue, test.method) == (0, 0, 1, "untestable")


def test_fractional_counts_get_no_pvalue_and_say_so():
    table = table_of([[8.5, 2], [2, 8]])
    assert np.isnan(mt.mi_test("x ~ y", table, method="chi2").pvalue)
    assert "not whole" in str(mt.mi_test("x ~ y", table).summary())
    with pytest.raises(mt.DataError, match="not whole"):
        mt.mi_test("x ~ y", table, method="permutation")


def test_huge_counts_beside_a_rare_level():
    test = mt.mi_test("x ~ y", table_of([[3e10, 3e10], [5, 0]]))
    assert test.pvalue == pytest.approx(2 / 2**5, rel=1e-3)


def test_a_table_of_ten_billion_cells_is_never_laid_out():
    rows = np.arange(110_000)
    data = pd.DataFrame({"x": rows % 100_000, "y": rows % 100_000}).astype("category")
    test = mt.mi_test("x ~ y", data)
    assert (test.df, test.pvalue < 1e-16) == (99_999**2, True)


def test_hundreds_of_levels(rng):
    data = pd.DataFrame(rng.integers(0, 300, (3000, 2)), columns=["x", "y"]).astype("category")
    permuted = mt.mi_test("x ~ y", data, method="permutation")
    assert mt.mi_test("x ~ y", data).pvalue == pytest.approx(permuted.pvalue, abs=0.03)


@pytest.mark.parametrize(
    "name",
    [
        "3 × 2, 60 rows",
        "3 × 2, 300 rows, 100 strata",
        "3 × 3, 9,000 rows, 3,000 strata",
        "2 × 2, 80,000 rows, 2,000 strata",
        "rare allele, 6% events, 664 rows, 9 strata",
    ],
)
def test_the_default_holds_its_level(rng, name):
    tables = (mt.Table(designs.null_counts(rng, *designs.NULL_TABLES[name])) for _ in range(600))
    pvalues = np.array([mt.mi_test("x1 ~ x2 | x3", table).pvalue for table in tables])
    assert plausible_rate((pvalues <= 0.05).sum(), 600, 0.035, 0.065)
    assert plausible_rate((pvalues <= 0.001).sum(), 600, 0, 0.002)


def test_a_level_without_cases_is_no_step_of_a_stated_odds_ratio(rng):
    rows = pd.DataFrame({"y": rng.integers(0, 2, 400), "x": rng.choice(["a", "c"], 400)})
    declared = rows.astype({"x": pd.CategoricalDtype(["a", "b", "c"])})
    assert mt.mi_test("y ~ x", declared, odds_ratio=2) == mt.mi_test("y ~ x", rows, odds_ratio=2)
    powers = [mt.mi_power("y ~ x", d, odds_ratio=2, power=0.8).n for d in (declared, rows)]
    assert powers[0] == powers[1]


def test_a_table_fits_its_own_local_odds_ratios_and_refuses_their_transpose(rng):
    doses = pd.Categorical(rng.choice(["10", "2", "30", "4"], 400))  # not in the scale's order
    rows = pd.DataFrame({"y": rng.integers(0, 3, 400), "x": doses})
    ratios = mt.xtabs("~ y + x", rows).odds_ratios("y", "x")["odds_ratio"].to_numpy()
    for stated in (ratios, ratios.reshape(2, 3)):
        assert mt.mi_test("y ~ x", rows, odds_ratio=stated).deviance == pytest.approx(0, abs=1e-8)
    with pytest.raises(mt.MitablesError, match="the 2 × 3 local odds ratios"):
        mt.mi_test("y ~ x", rows, odds_ratio=ratios.reshape(2, 3).T)
