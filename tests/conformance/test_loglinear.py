import numpy as np
import pandas as pd
import pytest

import mitables as mt
from tests.conformance.shared import (
    ANALYSES,
    analysed,
    analyses,
    cases,
    conditional_formula,
    dataset,
    needs_shared,
)

pytestmark = needs_shared


def close(expected):
    return pytest.approx(np.array(expected, float), rel=1e-7, abs=1e-7, nan_ok=True)


def spelt(name, data):
    """A reference term in our spelling, as a set of factors."""
    first, second = data.columns[:2]
    ours = {"u": f"score({first})", "v": f"score({second})", "pair": f"symm({first}, {second})"}
    if name.startswith("pair[T.p"):
        return frozenset([f"{ours['pair']}[T.{name[8:].replace('_', ', ')}"])
    return frozenset(ours.get(part, part) for part in name.split(":"))


@cases("loglinear")
def test_loglinear(case):
    data, formula = dataset(case["dataset"]), case["formula"]
    if "Freq" not in data:
        data = mt.xtabs("~ .", data).to_frame()
    names = list(data.columns[:-1])
    for word in case["covariates"] or []:
        data = data.assign(**{name: data[name].cat.as_ordered() for name in names})
        formula = pd.Series(formula).str.replace(rf"\b{word}\b", *spelt(word, data), regex=True)[0]
    for zero in case["structural_zeros"]:
        data.loc[(data[list(zero)] == pd.Series(zero)).all(axis=1), "Freq"] = 0
    fit = mt.loglin(f"~ {formula}", data, structural_zeros=case["structural_zeros"], method="chi2")
    rows = pd.MultiIndex.from_frame(data[names].astype(str))

    assert [fit.deviance, fit.pearson] == close([case["G2"], case["X2"]])
    assert (fit.df, fit.df_nominal, fit.rank) == (case["df"], case["df_nominal"], case["rank"])
    assert fit.pvalue == pytest.approx(case["p"] if fit.df else 1, rel=1e-6, abs=1e-300)
    assert fit.fitted[rows].to_numpy() == close([value or 0 for value in case["fitted"]])
    assert (fit.mle_exists, fit.converged) == (case["mle_exists"], True)
    if not (glm := case["glm"]):
        return
    assert [fit.loglik, fit.aic] == close([glm["loglik"], glm["aic"]])
    assert fit.leverage[rows].to_numpy() == close(glm["hat"])
    assert fit.residuals("standardized")[rows].to_numpy() == close(glm["std_pearson"])
    ours = {frozenset(row.term.split(":")): row for row in fit.tidy().itertuples()}
    for name, estimate, error in zip(glm["names"], glm["coef"], glm["se"], strict=True):
        if name not in ("u", "v"):  # aliased with their variables, so we leave them out
            row = ours.pop(spelt(name, data))
            assert [row.estimate, row.std_error] == close([estimate, error])
    assert not ours
    dropped = {frozenset(row.term.split(":")): row for row in fit.drop1().itertuples()}
    scored = "score" in formula  # R would drop a variable from under its own score
    for test in glm["drop1"]:
        if ":" in test["term"] or not scored:
            row = dropped.pop(spelt(test["term"], data))
            assert row.df == test["df"]
            found = [row.deviance, row.residual_deviance, row.aic, row.pvalue]
            pvalue = test["p"] if row.df else np.nan
            assert found == close([test["lrt"], test["deviance"], test["aic"], pvalue])
    assert not dropped


@cases("information")
def test_the_split(case):
    test = mt.two_step_test(conditional_formula(case), dataset(case["dataset"]), method="chi2")
    for ours, theirs in ((test.interaction, case["int"]), (test.partial, case["par"])):
        assert (ours.deviance, ours.df) == (close(theirs["G2"]), theirs["df"])
        assert ours.pvalue == pytest.approx(theirs["p"] if ours.df else 1, rel=1e-6, abs=1e-300)
    assert test.strata[["deviance", "interaction"]].sum().tolist() == close(
        [case["cmi"]["G2"], case["int"]["G2"]]
    )
    if expected := case["mantel_haenszel"]:
        common = test.mantel_haenszel
        estimate = np.nan if np.isinf(common.estimate) else common.estimate
        assert [estimate, common.conf_low, common.conf_high] == close(
            [expected["odds_ratio"], *expected["ci95"]]
        )
        assert [test.cmh.statistic, test.cmh.pvalue] == close(
            [expected["statistic"], expected["p"]] if test.cmh.df else [0, 1]
        )


@analyses("loglin")
@pytest.mark.parametrize("plainly", [False, True], ids=["typed", "plain"])
def test_covariates_and_offsets(case, plainly):
    data = pd.read_csv(ANALYSES / "data" / f"{case['dataset']}.csv") if plainly else analysed(case)
    fit = mt.loglin(case["formula"], data)
    assert (fit.deviance, fit.aic) == pytest.approx((case["G2"], case["aic"]), abs=1e-6)
    assert fit.df == case["df"]
