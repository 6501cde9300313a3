import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import mitables as mt
from mitables.models.loglinear import estimate
from tests.helpers import as_cases, plausible_rate, table_of

CHAIN = "x1*x2 + x2*x3 + x3*x4"
CYCLE = f"{CHAIN} + x4*x1"
TWO_WAY = "(x1 + x2 + x3 + x4)**2"
SCORED = "x1*x2 + x4 + x3 + score(x2):score(x3) + x4:score(x2)"
CREW_CHILDREN = [{"Class": "Crew", "Age": "Child"}]


def tables(*counts):
    cells = arrays(np.int64, (2, 3, 3, 2), elements=st.sampled_from(counts), fill=st.nothing())
    return cells.filter(np.any).map(mt.Table)


def design_of(formula, table):
    frame = table.to_frame()
    frame = frame.astype(dict.fromkeys(table.names, "category")).assign(u=frame.x2, v=frame.x3)
    formula = formula.replace("score(x2)", "u").replace("score(x3)", "v")
    return patsy.dmatrix(formula, frame, return_type="dataframe")


def naive_face(design, counts):
    """The cells that some table with the same sufficient statistics fills, one at a time."""
    sums = {"A_eq": design.T, "b_eq": design.T @ counts}
    cells = np.eye(counts.size)
    return [
        n > 0 or linprog(-cell, **sums).fun < -1e-9 for n, cell in zip(counts, cells, strict=True)
    ]


@given(tables(0, 0, 0, 1, 2, 50), st.sampled_from([CHAIN, CYCLE, TWO_WAY, SCORED]))
def test_the_extended_mle_keeps_the_margins_and_has_the_right_face_and_df(table, formula):
    fit, counts = mt.loglin(f"~ {formula}", table), table.to_numpy().ravel()
    design = design_of(formula, table).to_numpy()
    face = np.array(naive_face(design, counts))
    assert_allclose(design.T @ fit.fitted.to_numpy(), design.T @ counts, atol=1e-7)
    assert (fit.fitted > 0).tolist() == face.tolist()
    assert fit.df == face.sum() - np.linalg.matrix_rank(design[face])
    assert fit.df_nominal == face.size - np.linalg.matrix_rank(design)
    assert len(fit.zero_cells) == (~face).sum()


@given(tables(0, 0, 1, 2, 50))
def test_nested_deviances_are_pythagorean(table):
    small, large = (mt.loglin(f"~ {f}", table, method="chi2") for f in (CHAIN, TWO_WAY))
    inner, outer = (fit.fitted[large.fitted > 0] for fit in (small, large))
    between = 2 * (outer * np.log(outer / inner)).sum()
    assert small.deviance == pytest.approx(large.deviance + between, abs=1e-6)
    assert mt.anova(small, large).deviance[1] == pytest.approx(between, abs=1e-6)


@given(tables(1, 2, 7, 50))
def test_closed_form_is_proportional_fitting_is_the_glm(table):
    closed = mt.loglin(f"~ {CHAIN}", table)
    scaled = mt.loglin(f"~ {CHAIN}", table, offset=np.ones(table.shape))
    assert_allclose(scaled.fitted, closed.fitted, rtol=1e-9)
    if closed.deviance > 1e-6:
        family, counts = sm.families.Poisson(), table.to_numpy().ravel()
        glm = sm.GLM(counts, design_of(CHAIN, table), family).fit(tol=1e-12)
        assert_allclose(closed.fitted, glm.fittedvalues, rtol=1e-7)


@pytest.mark.parametrize(("coding", "contrast"), [("treatment", "Treatment"), ("sum", "Sum")])
def test_diagnostics_match_statsmodels(rng, coding, contrast):
    table = mt.Table(rng.poisson(9, (2, 3, 3, 2)) + 1)
    frame = table.to_frame().assign(exposure=rng.normal(size=36))
    fit = mt.loglin("~ .^2", frame, offset="exposure")
    design = design_of(f"({' + '.join(f'C({x}, {contrast})' for x in table.names)})**2", table)
    glm = sm.GLM(frame.Freq, design, sm.families.Poisson(), offset=frame.exposure).fit(tol=1e-13)
    tidy, influence, cells = fit.tidy(coding), glm.get_influence(), fit.cells()
    assert tidy.term.tolist() == design.columns.str.replace(r"C\(|, \w+\)", "", regex=True).tolist()
    expected = np.column_stack([glm.params, glm.bse, glm.conf_int(), glm.pvalues])
    assert_allclose(tidy.drop(columns="term"), expected, atol=1e-7)
    assert_allclose(cells.deviance, glm.resid_deviance, atol=1e-7)
    assert_allclose(cells.standardized, influence.resid_studentized, atol=1e-6)
    assert_allclose(cells.cooks_distance, influence.cooks_distance[0], rtol=1e-6)
    assert fit.aic == pytest.approx(glm.aic)
    assert fit.bic == pytest.approx(glm.aic + (np.log(table.n) - 2) * design.shape[1])
    assert fit.dissimilarity == pytest.approx(glm.resid_response.abs().sum() / 2 / table.n)


def test_shared_partial_sums_fit_every_margin(rng):
    table = mt.Table(rng.poisson(rng.gamma(1, 4, (2, 3) * 4)))
    fit = mt.loglin("~ .^3", table)
    fitted = mt.Table(fit.fitted.to_numpy().reshape(table.shape))
    assert len(fit.margins) == 56
    for margin in fit.margins:
        assert_allclose(fitted.margin(margin).to_numpy(), table.margin(margin).to_numpy(), 1e-9)


def test_titanic(titanic):
    fit = mt.loglin("Freq ~ .^2", titanic)
    declared = mt.loglin("~ .^2", as_cases(titanic), structural_zeros=CREW_CHILDREN)
    for each in (fit, declared):
        assert (each.deviance, each.pearson, each.df) == pytest.approx((116.588033, 109.646249, 10))
    assert (fit.df_nominal, fit.mle_exists, declared.mle_exists) == (13, False, True)
    assert fit.zero_cells[["Class", "Age"]].drop_duplicates().to_dict("records") == CREW_CHILDREN
    infinite = ["Class[T.Crew]", "Class[T.Crew]:Age[T.Adult]"]
    assert fit.params.index[fit.params.isna()].tolist() == infinite
    assert_allclose(fit.params.drop(infinite), declared.params.drop(infinite), atol=1e-8)
    assert "Cells fitted as zero" in str(fit.summary())


def test_structural_zeros_are_never_assumed():
    frame = mt.Table([[0, 3, 6], [4, 0, 9], [7, 5, 0]]).to_frame(zeros=False)
    diagonal = [{"x1": level, "x2": level} for level in range(3)]
    quasi, plain = mt.loglin("~ .", frame, structural_zeros=diagonal), mt.loglin("~ .", frame)
    assert (quasi.deviance, quasi.df) == (pytest.approx(0.170909, abs=1e-6), 1)
    assert (plain.deviance, plain.df) == (pytest.approx(28.72007), 4)
    assert plain.update("~ . + diag(x1, x2)").deviance == pytest.approx(quasi.deviance)


def test_square_tables_match_levels_by_label():
    vision = mt.datasets.load("vision")
    a, b = vision.columns[:2]
    turned = vision.assign(**{b: vision[b].cat.reorder_categories(vision[b].cat.categories[::-1])})
    for data in (vision, turned):
        symmetry = mt.loglin(f"~ symm({a}, {b})", data)
        steps = mt.anova(symmetry, symmetry.update(f"~ . + {a} + {b}"))
        assert steps.residual_deviance.tolist() == pytest.approx([19.249187, 7.270762])
        assert steps.residual_df.tolist() == [6, 3]
        assert mt.loglin(f"~ . + diag({a}, {b})", data).deviance == pytest.approx(199.106187)


def test_scores_may_be_far_from_zero(rng):
    counts, formula = rng.poisson(20, (5, 4)), "~ a + b + score(a):score(b)"
    near, far = (
        mt.loglin(formula, mt.Table(counts, {"a": range(at, at + 5), "b": range(at, at + 4)}))
        for at in (0, 2000)
    )
    assert (far.deviance, far.df) == (pytest.approx(near.deviance), 11)
    assert_allclose(far.tidy().iloc[-1, 1:].tolist(), near.tidy().iloc[-1, 1:].tolist(), 1e-6)


def test_anova():
    table = table_of([[8, 2], [2, 8], [5, 5]], [[8, 2], [2, 8], [9, 1]])
    small, large = mt.loglin("~ x*z + y*z", table), mt.loglin("~ .^2", table.margin("z", "y", "x"))
    steps = mt.anova(small, large)
    assert steps.residual_deviance.tolist() == pytest.approx([20.621500, 2.543488])
    assert (steps.deviance[1], steps.df[1]) == (pytest.approx(18.078011), 2)
    with pytest.raises(mt.MitablesError, match="not nested"):
        mt.anova(small, mt.loglin("~ x*y + z", table))
    for other in (table.slice(x=[0, 1]), table.margin("x", "y")):
        with pytest.raises(mt.MitablesError, match="same table"):
            mt.anova(small, mt.loglin("~ .^2", other))


@pytest.mark.parametrize("criterion", ["aic", "bic", "lrt"])
def test_step_finds_the_model_from_either_end(criterion):
    a, b, c, d = np.indices((2,) * 4)
    table = mt.Table(np.rint(40 * np.exp(a * b * c + 0.8 * c * d)))
    for start in ("~ .", "~ .^4"):
        found = mt.loglin(start, table).step(criterion)
        assert set(found.margins) == {("x1", "x2", "x3"), ("x3", "x4")}
        assert found.steps.residual_deviance.iloc[-1] == found.deviance
    bounded = mt.loglin("~ .", table).step(criterion, upper="~ .^2")
    assert max(map(len, bounded.margins)) == 2


def test_editing_keeps_the_hierarchy_and_the_table(ucb):
    fit = mt.loglin("~ Admit*Dept + Gender*Dept", ucb)
    assert fit.drop1().term.tolist() == ["Admit:Dept", "Gender:Dept"]
    assert fit.add1().term.tolist() == ["Admit:Gender"]
    assert fit.update(". ~ . + Admit:Gender").deviance == pytest.approx(20.204275)
    assert fit.update("~ Admit").table == fit.table
    assert mt.loglin(fit.formula, ucb).terms == fit.terms
    with pytest.raises(mt.FormulaError, match="lacks 'Dept'"):
        fit.update(". ~ . - Dept")


@pytest.mark.parametrize(
    ("formula", "words", "graphical", "decomposable"),
    [
        (".", "x1, x2, x3 and x4 are mutually independent", True, True),
        (CHAIN, "x1 is independent of x3 and x4 given x2", True, True),
        (CYCLE, "x2 is independent of x4 given x1 and x3", True, False),
        (TWO_WAY, "the same at every level", False, False),
        (".^4", "saturated", True, True),
    ],
)
def test_the_summary_reads_the_model(rng, formula, words, graphical, decomposable):
    fit = mt.loglin(f"~ {formula}", mt.Table(rng.poisson(90, (2, 2, 2, 2))))
    assert words in str(fit.summary())
    assert (fit.graphical, fit.decomposable) == (graphical, decomposable)


def test_awkward_names_pickling_and_immutability(ucb):
    data = ucb.rename(columns={"Admit": "a ~ b.", "Gender": "fitted", "Dept": "C"})
    fit = mt.loglin("~ .^2", data).update(". ~ . - `a ~ b.`:fitted")
    before, handed_out = fit.fitted.tolist(), fit.fitted
    handed_out[:] = 0
    assert "a ~ b. is independent of fitted given C" in str(fit.summary())
    assert pickle.loads(pickle.dumps(fit)).cells()["fitted"].tolist() == before
    with pytest.raises(AttributeError):
        fit.deviance = 0


def test_a_sparse_decomposable_fit_agrees_with_the_exact_test(rng):
    table = mt.Table(rng.poisson(1, (3, 2, 20)))
    fit, exact = mt.loglin("~ x1*x3 + x2*x3", table), mt.mi_test("x1 ~ x2 | x3", table)
    assert (fit.method, fit.df) == ("simulated", exact.df)
    assert fit.pvalue == pytest.approx(exact.pvalue, rel=0.35)


def test_the_bootstrap_holds_its_level(rng):
    drawn = (mt.Table(rng.poisson(0.8, (3,) * 4)) for _ in range(150))
    pvalues = np.array([mt.loglin(f"~ {CYCLE}", table).pvalue for table in drawn])
    assert plausible_rate((pvalues <= 0.05).sum(), 150, 0.035, 0.065)
    assert plausible_rate((pvalues <= 0.5).sum(), 150, 0.45, 0.55)


@pytest.mark.parametrize("seed", [14, 31], ids=["hard face", "slow scaling"])
def test_a_very_sparse_fit_converges(seed):
    cases = np.random.default_rng(seed).integers(0, 4**6, 250)
    counts = np.bincount(cases, minlength=4**6).reshape([4] * 6)
    fit = mt.loglin("~ .^3", mt.Table(counts, levels=dict.fromkeys("uvwxyz", range(4))))
    assert fit.converged
    misfit = fit.fitted.to_numpy().reshape(counts.shape) - counts
    for axes in combinations(range(6), 3):
        assert np.abs(misfit.sum(axes)).max() < 1e-9


def test_non_convergence_is_never_silent(ucb, monkeypatch):
    monkeypatch.setattr(estimate, "FIRST_SWEEPS", 1)
    monkeypatch.setattr(estimate, "MOST_SWEEPS", 1)
    monkeypatch.setattr(estimate, "NEWTON_STEPS", 0)
    with pytest.warns(mt.MitablesWarning, match="did not converge"):
        fit = mt.loglin("~ .^2", ucb)
    assert "not converged" in repr(fit)
    assert "DID NOT CONVERGE" in str(fit.summary())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("~ .", {"structural_zeros": [{"Class": "Crow"}]}, "no level 'Crow'.*'Crew'"),
        ("~ .", {"structural_zeros": [{"Deck": "A"}]}, "no column 'Deck'"),
        ("~ Class + Sex", {"structural_zeros": [{"Class": "Crew"}]}, "Sex='Male'.*862 cases"),
        ("~ .", {"structural_zeros": "Crew"}, "must list cells"),
        ("~ .", {"offset": [1, 2]}, "shape"),
        ("~ Sex + score(Sex):Age", {}, "'Sex' have none"),
        ("~ symm(Sex, Age)", {}, "same categories"),
        ("~ Sex - 1", {}, "intercept"),
    ],
)
def test_bad_input_is_named(titanic, formula, options, message):
    with pytest.raises(mt.MitablesError, match=message):
        mt.loglin(formula, titanic, **options)


def test_a_table_too_large_is_refused(rng):
    with pytest.raises(mt.DataError, match="too large to fit"):
        mt.loglin("~ .^2", pd.DataFrame(rng.integers(0, 4, (100, 20))))


def test_a_formula_with_a_derived_dimension_fits_the_raw_rows_again():
    voters = mt.datasets.load("anes96")
    fit = mt.loglin("~ vote * cut(age, 2) + I(TVnews > 3)", voters)
    assert "`" not in fit.formula
    for data in (voters, fit.table):
        assert mt.loglin(fit.formula, data).deviance == pytest.approx(fit.deviance)
