"""Covariates and offsets in loglinear models, against Poisson regression on the rows."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import mitables as mt


@pytest.fixture
def square(rng):
    frame = pd.DataFrame(product(range(4), repeat=2), columns=["i", "j"])
    return pd.DataFrame(
        {
            "x": rng.normal(size=16),
            "dist": abs(frame.i - frame.j),
            "a": frame.i.map("pqrs".__getitem__),
            "b": frame.j.map("pqrs".__getitem__),
            "side": np.where(frame.i < frame.j, "above", "below"),
            "time": rng.uniform(1, 9, 16),
            "Freq": rng.poisson(40, 16),
        }
    )


def glm(right, frame, **options):
    family = sm.families.Poisson()
    return smf.glm(f"Freq ~ {right}", frame, family=family, **options).fit(tol=1e-13)


def assert_agree(fit, reference):
    assert (fit.deviance, fit.df) == pytest.approx((reference.deviance, reference.df_resid))
    assert fit.aic == pytest.approx(reference.aic)
    terms = [":".join(sorted(name.split(":"))) for name in fit.params.index]
    theirs = reference.params.index.map(lambda name: ":".join(sorted(name.split(":"))))
    order = theirs.get_indexer(terms)
    assert sorted(order) == list(range(len(theirs)))
    np.testing.assert_allclose(fit.params, reference.params.iloc[order], atol=1e-7)
    np.testing.assert_allclose(fit.bse, reference.bse.iloc[order], atol=1e-7)


@pytest.mark.parametrize(
    "right",
    [
        "a + b + dist",
        "dist + b + a",
        "a + b + C(dist)",
        "a + b + x",
        "a + b + side + np.log(time)",
        "a + b + x:dist",
        "a + b + a:x",
        "b + a * x",
        "a + b + side * x",
        "a + b + I(a == b)",
        "a + x",
    ],
)
def test_covariates_are_as_in_glm(square, right):
    fit = mt.loglin(f"Freq ~ {right}", square)
    assert fit.table.names == ["a", "b"]
    renamed = right.replace("I(a == b)", "same")
    reference = glm(renamed, square.assign(same=square.a == square.b))
    if renamed == right and right != "a + x":
        assert_agree(fit, reference)
    assert fit.deviance == pytest.approx(reference.deviance)
    assert pickle.loads(pickle.dumps(fit)).update(fit.formula).terms == fit.terms


@pytest.mark.parametrize("right", ["g + age + I(age^2)", "g * ns(age, 3)", "g + poly(age, 2)"])
@pytest.mark.parametrize("ages", [6, 30])
def test_a_transform_of_a_dimension_is_the_same_in_every_form(rng, right, ages):
    full = pd.DataFrame(product("fm", range(1990, 1990 + ages)), columns=["g", "age"])
    full["Freq"] = 1 + rng.poisson(3, len(full))
    full.loc[[1, ages + 2], "Freq"] = 0
    cases = full.loc[full.index.repeat(full.Freq), ["g", "age"]]
    table = mt.Table(
        full.Freq.to_numpy().reshape(2, -1),
        levels={"g": list("fm"), "age": full.age[:ages].tolist()},
    )
    first, *others = (mt.loglin(f"~ {right}", d) for d in (full, full[full.Freq > 0], cases, table))
    for fit in others:
        np.testing.assert_allclose(fit.params, first.params, rtol=1e-6)
    if "ns" not in right:
        centred = full.assign(age=full.age - 2000)
        assert first.deviance == pytest.approx(glm("g + age + I(age**2)", centred).deviance)


def test_the_variables_of_a_sparse_listing_stay_dimensions(rng):
    for _ in range(60):
        counts = rng.multinomial(rng.integers(4, 14), np.full(18, 1 / 18)).reshape(2, 3, 3)
        table = mt.Table(counts, levels={"a": [0, 1], "b": [0, 1, 2], "c": [0, 1, 2]})
        assert mt.loglin("~ .", table.to_frame(zeros=False)).table.names == ["a", "b", "c"]
    parity = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "c": [0, 1, 1, 0], "Freq": 50})
    assert mt.loglin("~ .", parity).deviance == pytest.approx(400 * np.log(2))


def test_an_absent_row_has_no_covariate(square):
    with pytest.raises(mt.MitablesError, match=r"'dist' .* unknown for the cell a='p', b='q'"):
        mt.loglin("Freq ~ a + b + dist", square.drop(1))
    fit = mt.loglin("Freq ~ a + b + dist", square.drop(1), structural_zeros={"a": "p", "b": "q"})
    assert_agree(fit, glm("a + b + dist", square.drop(1)))


def test_measured_rows_need_something_to_tell_them_apart(square):
    rows = square[["side", "time", "Freq"]]
    with pytest.raises(mt.MitablesError, match="add a column of text that names each row"):
        mt.loglin("Freq ~ side + log(time)", rows)
    named = rows.assign(row=list("abcdefghijklmnop"))
    assert_agree(mt.loglin("Freq ~ side + np.log(time)", named), glm("side + np.log(time)", rows))


def test_offsets_share_one_route(square):
    rows = square.drop([1, 7]).assign(logged=lambda d: np.log(d.time))
    reference = glm("a + b + dist", rows, offset=rows.logged)
    assert_agree(mt.loglin("Freq ~ a + b + dist", rows, offset="logged"), reference)
    halves = pd.concat(
        [rows.assign(time=rows.time / 4, Freq=0), rows.assign(time=rows.time * 0.75)]
    )
    unexposed = pd.concat([rows, square.loc[[1]].assign(time=0, Freq=0)])
    for frame in (rows, halves, unexposed):
        assert_agree(mt.loglin("Freq ~ a + b + dist + offset(log(time))", frame), reference)


@pytest.mark.parametrize(
    ("time", "message"), [(np.nan, "is missing in 1 row"), (0, "no finite"), (np.inf, "no finite")]
)
def test_an_offset_must_be_finite(square, time, message):
    square.loc[3, "time"] = time
    with pytest.raises(mt.MitablesError, match=message):
        mt.loglin("Freq ~ a + b + offset(log(time))", square)


def test_models_with_covariates_are_built_and_compared(square):
    formula = "Freq ~ a + b + offset(log(time))"
    small, large = mt.loglin(formula, square), mt.loglin(f"{formula} + dist + x", square)
    assert small.update(". ~ . + dist + x").deviance == pytest.approx(large.deviance)
    assert large.update(". ~ . - dist - x").deviance == pytest.approx(small.deviance)
    line = small.update(". ~ . + dist")
    dropped = large.drop1().set_index("term")
    assert dropped.loc["x", "deviance"] == pytest.approx(line.deviance - large.deviance)
    assert set(small.add1(large.formula).term) == {"dist", "x"}
    assert small.step(upper=large.formula).aic <= min(line.aic, small.aic)
    levels = mt.loglin(f"{formula} + factor(dist)", square[square.columns[::-1]])
    assert mt.anova(line, levels).df.iloc[1] == 2
    with pytest.raises(mt.MitablesError, match="not nested"):
        mt.anova(line, mt.loglin(f"{formula} + dist", square.assign(dist=square.x)))
    with pytest.raises(mt.MitablesError, match="keeps the offset"):
        small.update(". ~ . - offset(log(time))")


@pytest.mark.parametrize(
    ("right", "options", "said", "unsaid"),
    [
        ("a + b", {}, "It assumes that a is independent of b", "quasi"),
        ("a", {}, "Summed over x, dist, b, side and time", "independent"),
        ("a + b + dist", {}, "dist is a covariate", "independent"),
        ("a + b + offset(log(time))", {}, "rate ratios of a do not vary with b", "independent"),
        ("a + b", {"structural_zeros": {"a": "p", "b": "p"}}, "quasi-independent", "decomposable"),
        ("symm(a, b)", {}, "assumes symmetry", "quasi"),
        ("a + b + symm(a, b)", {}, "assumes quasi-symmetry", "decomposable"),
        ("a + b + diag(a, b)", {}, "assumes quasi-independence", "decomposable"),
    ],
)
def test_the_summary_states_what_is_assumed(square, right, options, said, unsaid):
    square.loc[0, "Freq"] = 0
    fit = mt.loglin(f"Freq ~ {right}", square, method="chi2", **options)
    words = " ".join(str(fit.summary()).split())
    assert said in words
    assert unsaid not in words
    assert fit.decomposable == ("It is decomposable" in words)
