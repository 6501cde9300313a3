import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from statsmodels.stats import contingency_tables, inter_rater, proportion

import mitables as mt
from mitables.association.measures import conditional
from mitables.association.measures.catalogue import MEASURES
from tests.benchmarks import coverage

# Job satisfaction by income, and penicillin in rabbits: Agresti, Categorical Data Analysis.
JOBS = [[1, 3, 10, 6], [2, 3, 10, 7], [1, 6, 14, 12], [0, 1, 9, 11]]
RABBITS = [[[0, 6], [0, 5]], [[3, 3], [0, 6]], [[6, 0], [2, 4]], [[5, 1], [6, 0]], [[2, 0], [5, 0]]]
SIGNED = ["gamma", "tau_b", "somers_d"]

tables = arrays(
    np.int64, st.tuples(st.integers(2, 4), st.integers(2, 4)), elements=st.integers(0, 9)
)
full_tables = tables.filter(lambda t: t.any(axis=0).all() and t.any(axis=1).all())


def frame_of(counts):
    """Counts shaped [z, x, y], or [x, y], whose levels are numbers."""
    counts = np.asarray(counts)
    codes = np.indices(counts.shape).reshape(counts.ndim, -1)
    return pd.DataFrame(dict(zip("zxy"[-counts.ndim :], codes, strict=True))).assign(
        Freq=counts.ravel()
    )


def measured(counts, **options):
    formula = "y ~ x | z" if np.ndim(counts) == 3 else "y ~ x"
    return mt.association(formula, frame_of(counts), **options)


def by_term(frame):
    return frame.set_index("term")


def test_job_satisfaction():
    result = pickle.loads(pickle.dumps(measured(JOBS)))
    found, tests = by_term(result.tidy()), by_term(result.tests)
    expected = [0.2211009, 0.1523522, 0.1417230, 0.1439222, 0.0311565]
    assert found.estimate[[*SIGNED, "cramers_v", "uncertainty"]].tolist() == pytest.approx(
        expected, abs=1e-7
    )
    assert tests.statistic["trend"] == pytest.approx(2.9829881)
    assert tests.pvalue["fisher"] == pytest.approx(0.7827, abs=0.02)
    kappa = inter_rater.cohens_kappa(np.array(JOBS), wt="linear")
    assert found.loc["weighted_kappa", ["estimate", "std_error"]].tolist() == pytest.approx(
        [kappa.kappa, kappa.std_kappa]
    )
    assert tests.statistic["symmetry"] == pytest.approx(
        contingency_tables.SquareTable(np.array(JOBS), shift_zeros=False).symmetry().statistic
    )


def test_the_summary_says_what_is_against_what(ucb, tmp_path):
    result = mt.association("Admit ~ Gender", ucb)
    assert result.tidy().estimate[:3].tolist() == pytest.approx([1.84108, 1.2553033, 0.1416454])
    assert by_term(result.tests).pvalue["fisher"] == pytest.approx(4.835903e-22, abs=0, rel=1e-6)
    assert "Admit = Rejected, for Gender = Female against Male" in str(result.summary())
    given_dept = mt.association("Admit ~ Gender | Dept", ucb)
    text = mt.report(result, given_dept, path=tmp_path / "report.md").read_text(encoding="utf-8")
    assert "finds evidence of an association" in text
    assert "though the pearson test rejects independence" in text
    assert text.count("![") == 2


@pytest.mark.parametrize("term", MEASURES)
def test_gradients_are_the_slopes_of_the_formulas(term):
    rng = np.random.default_rng(0)
    size = 2 if "risk" in term or "odds" in term else 4
    p, other = rng.dirichlet(np.ones(size**2), 2).reshape(2, size, size)
    formula, step = MEASURES[term].formula, 1e-6 * (other - p)
    change = (formula(p + step).estimate - formula(p - step).estimate) / 2
    assert change.item() == pytest.approx((formula(p).gradient * step).sum(), rel=1e-5, abs=0)


@settings(max_examples=12)
@given(full_tables)
def test_measures_stay_in_bounds_and_turn_with_a_scale(counts):
    found, turned = (by_term(measured(each).tidy()) for each in (counts, counts[::-1]))
    assert ((found.conf_low <= found.estimate) & (found.estimate <= found.conf_high)).all()
    assert (found.conf_low.filter(regex="ratio|cramers|uncert") >= 0).all()
    shares = found.drop(["odds_ratio", "risk_ratio"], errors="ignore")
    assert shares[["conf_low", "conf_high"]].abs().max(axis=None) <= 1 + 1e-12
    assert -turned.loc[SIGNED, ["estimate", "conf_high", "conf_low"]].to_numpy() == pytest.approx(
        found.loc[SIGNED, ["estimate", "conf_low", "conf_high"]].to_numpy(), abs=1e-5
    )
    unsigned = ["cramers_v", "uncertainty"], ["estimate", "conf_low", "conf_high"]
    assert turned.loc[unsigned].to_numpy() == pytest.approx(
        found.loc[unsigned].to_numpy(), abs=1e-5
    )


@settings(max_examples=4)
@given(full_tables)
def test_cases_counts_and_tables_agree(counts):
    frame = frame_of(counts)
    cases = frame.loc[frame.index.repeat(frame.Freq), ["x", "y"]][::-1]
    first, *others = (
        mt.association("y ~ x", d) for d in (frame, cases, mt.xtabs("~ x + y", cases))
    )
    for other in others:
        pd.testing.assert_frame_equal(other.tidy(), first.tidy())
        pd.testing.assert_frame_equal(other.tests, first.tests)


def test_fourfold_limits_are_the_score_limits():
    found = by_term(measured([[27, 7], [12, 22]]).tidy())
    for term, compare in [("odds_ratio", "odds-ratio"), ("risk_ratio", "ratio")]:
        for limit in found.loc[term, ["conf_low", "conf_high"]]:
            test = proportion.score_test_proportions_2indep(22, 34, 7, 34, limit, compare)
            assert test.pvalue == pytest.approx(0.05)
    # With no events in either group, one risk stays at zero and the other has Wilson's limit.
    low, high = MEASURES["risk_difference"].limits(np.array([[10, 0], [20, 0]]), 0.95)
    critical = stats.chi2.ppf(0.95, 1) * 30 / 29
    assert [-low, high] == pytest.approx([critical / (n + critical) for n in (10, 20)])


def test_a_zero_cell_leaves_one_finite_limit():
    odds = by_term(measured([[10, 0], [4, 6]]).tidy()).loc["odds_ratio"]
    assert odds.estimate == odds.conf_high == np.inf
    assert 1 < odds.conf_low < 10


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
@pytest.mark.parametrize("counts", [[[3, 1], [1, 3]], [[2, 9], [3, 0]], [[9000, 500], [8000, 520]]])
def test_exact_tests_of_one_table(counts, alternative):
    tests = by_term(measured(counts, alternative=alternative).tests)
    assert tests.pvalue["fisher"] == pytest.approx(stats.fisher_exact(counts, alternative).pvalue)
    (_, above), (below, _) = counts
    mcnemar = stats.binomtest(above, above + below, alternative=alternative)
    assert tests.pvalue["symmetry"] == pytest.approx(mcnemar.pvalue)


def test_strata_are_pooled():
    result = measured(RABBITS)
    pooled = by_term(result.tidy().query("stratum == 'pooled'"))
    tests = by_term(result.tests)
    assert pooled.estimate["odds_ratio"] == pytest.approx(7)
    assert tests.statistic["trend"] == pytest.approx(5.657143)
    assert tests.pvalue["fisher"] == pytest.approx(0.03994, abs=1e-5)
    own = result.tidy().query("term == 'odds_ratio' and stratum != 'pooled'")
    two_step = mt.two_step_test("y ~ x | z", frame_of(RABBITS))
    limits = ["conf_low", "conf_high"]
    np.testing.assert_allclose(two_step.strata[limits], own[limits])


def test_the_two_step_conclusion_owns_up_to_the_tests_beside_it():
    test = mt.two_step_test("y ~ x | z", frame_of(RABBITS))
    words = " ".join(str(test.summary()).split())
    assert test.conclusion == "independence"
    assert "no evidence" not in words
    assert "against α = 0.0253" in words
    assert "the CMI (p = 0.0110) and Cochran–Mantel–Haenszel (p = 0.0174) reject" in words


@pytest.mark.parametrize("copies", [1, 3])
def test_random_tables_have_the_listed_law(copies):
    counts = copies * np.array([[[3, 1, 0], [1, 2, 1], [0, 1, 2]]])
    drawn = np.concatenate(list(conditional.random_tables(counts, 0)))
    assert (drawn.sum(axis=2) == counts.sum(axis=1)).all()
    law = stats.random_table(counts[0].sum(axis=1), counts[0].sum(axis=0))
    assert drawn.mean(axis=0)[0] == pytest.approx(law.mean(), abs=0.06)
    share = (law.logpmf(drawn[:, 0]) <= law.logpmf(counts[0]) + 1e-7).mean()
    assert conditional.listed_fisher(counts[0]) == pytest.approx(share, abs=0.02)


def test_intervals_cover_in_a_small_table():
    rng = np.random.default_rng(0)
    shares = coverage.population(*coverage.MARGINS["3 × 3"], 0.5)
    samples = rng.multinomial(60, shares.ravel(), 600).reshape(-1, 3, 3)
    for term in ["gamma", "kappa", "cramers_v", "uncertainty"]:
        found = MEASURES[term].of(samples, 0.95, are_cases=True)
        covered = coverage.covers(found, coverage.truth(MEASURES[term], shares))
        assert covered.mean() == pytest.approx(0.95, abs=0.03), term


def test_amounts_give_estimates_alone():
    result = measured(np.array(JOBS) * 0.37)
    assert result.tidy().estimate.tolist() == pytest.approx(measured(JOBS).tidy().estimate.tolist())
    assert result.tidy()[["std_error", "conf_low", "conf_high"]].isna().all(axis=None)
    assert result.tests.pvalue.isna().all()
    assert "mt.Survey" in str(result.summary())


def test_ratings_are_matched_by_label():
    first = pd.Categorical(list("aabbcc"), categories=list("cba"))
    ratings = pd.DataFrame({"first": first, "second": list("aabbbb")})
    found = by_term(mt.association("first ~ second", ratings).tidy())
    assert found.estimate["kappa"] == pytest.approx(0.5)
    assert "weighted_kappa" not in found.index


def test_what_cannot_be_measured_is_refused(ucb):
    with pytest.raises(mt.MitablesError, match="levels of 'Dept' have no order"):
        mt.association("Admit ~ Dept", ucb, alternative="less")
    with pytest.raises(mt.FormulaError, match="one variable a side"):
        mt.association("Admit ~ Gender + Dept", ucb)
    with pytest.raises(mt.DataError, match="'Dept' is 'A' in every case"):
        mt.association("Admit ~ Dept", ucb[ucb.Dept == "A"])


def test_many_small_strata_take_the_cochran_mantel_haenszel_pvalue(rng):
    counts = rng.multinomial(4, [0.25] * 4, 80).reshape(-1, 2, 2)
    z, x, y = np.indices(counts.shape).reshape(3, -1)
    cells = pd.DataFrame({"x": x, "y": y, "z": z, "n": counts.ravel()})
    trend = mt.association("y ~ x | C(z)", cells, freq="n").tests.set_index("term").loc["trend"]
    wanted = contingency_tables.StratifiedTable(np.moveaxis(counts, 0, -1)).test_null_odds()
    assert trend.pvalue == pytest.approx(wanted.pvalue)
    few = mt.association("y ~ x | C(z)", cells[cells.z < 8], freq="n").tests.set_index("term")
    assert few.method["trend"] == "exact"
