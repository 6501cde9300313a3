import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mitables as mt

DESIGN = mt.Survey("w", "psu")
CLUSTERS = 25


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    psu = np.repeat(np.arange(CLUSTERS), 24)
    shared = rng.normal(size=CLUSTERS)[psu] + rng.normal(size=psu.size)
    u, v = (np.digitize(shared + rng.normal(size=psu.size), [-1, 1]) for _ in range(2))
    columns = {"u": u, "v": v, "y": u > 0, "x": v > 1, "z": rng.integers(2, size=psu.size)}
    return pd.DataFrame(columns | {"psu": psu, "w": rng.uniform(1, 4, psu.size)})


@pytest.mark.parametrize("formula", ["u ~ v", "y ~ x | z"])
def test_errors_are_those_of_nudging_each_cluster(rows, formula):
    def estimates(weights):
        found = mt.association(formula, rows.assign(w=weights), freq="w").tidy()
        is_ratio = found.term.str.endswith("ratio")
        return found.estimate.where(~is_ratio, np.log(found.estimate.abs())).to_numpy()

    base = estimates(rows.w)
    nudged = [estimates(rows.w * (1 + 1e-6 * (rows.psu == psu))) for psu in range(CLUSTERS)]
    wanted = np.sqrt(CLUSTERS * np.var((np.array(nudged) - base) / 1e-6, axis=0, ddof=1))
    found = mt.association(formula, rows, survey=DESIGN).tidy()
    assert_allclose(found.std_error, wanted, rtol=1e-4)
    assert ((found.conf_low < found.estimate) & (found.estimate < found.conf_high)).all()
    scaled = mt.association(formula, rows.assign(w=rows.w * 1e7), survey=DESIGN).tidy()
    pd.testing.assert_frame_equal(scaled, found, rtol=1e-6)


def test_a_fourfold_table_agrees_with_the_logit_and_mi_test(rows):
    found = mt.association("y ~ x", rows, survey=DESIGN)
    limits = ["conf_low", "conf_high"]
    wanted = mt.logit("y ~ x", rows, survey=DESIGN).odds_ratios()
    assert_allclose(found.tidy().loc[0, limits].tolist(), wanted.loc[0, limits].tolist(), rtol=1e-6)
    assert found.tests.pvalue[0] == pytest.approx(mt.mi_test("y ~ x", rows, survey=DESIGN).pvalue)
    assert "Rao–Scott" in str(found.summary())


def test_symmetry_is_a_t_test_of_the_clusters_differences(rows):
    from scipy.stats import t, ttest_1samp

    differences = (rows.u.gt(1).astype(int) - rows.x).groupby(rows.psu).sum()
    options = {"survey": mt.Survey(cluster="psu"), "alternative": "greater"}
    tests = mt.association("y ~ x", rows.assign(y=rows.u > 1), **options).tests.set_index("term")
    wanted, found = ttest_1samp(differences, 0), tests.loc["symmetry"]
    assert found.statistic == pytest.approx(wanted.statistic**2)
    assert 0.8 * wanted.df < found.den_df <= wanted.df  # the clusters are a little unequal
    assert found.pvalue == pytest.approx(t.sf(wanted.statistic, found.den_df))
    assert tests.pvalue["trend"] < 0.01


def test_fourfold_strata_have_a_common_association_and_weights_for_sizes(rows):
    text = " ".join(str(mt.association("y ~ x | z", rows, survey=DESIGN).summary()).split())
    assert "evidence of a common association" in text
    assert "stratum weight estimate" in text


def test_a_table_of_totals_asks_for_its_rows(rows):
    found = mt.association("y ~ x", mt.xtabs("~ y + x", rows, survey=DESIGN))
    assert "Pass the data frame itself" in " ".join(str(found.summary()).split())
