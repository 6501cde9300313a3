import numpy as np
import pandas as pd
import pytest

import mitables as mt
from mitables.models.logit import peaks
from mitables.models.profile import profile
from tests.conformance.shared import SHARED, needs_shared

pytestmark = needs_shared

SOYBEAN = "Class ~ leaf.size + canker.lesion + fruit.pods + date + leaf.mild + precip"


def test_limits_agree_with_pvalues_on_a_likelihood_of_many_peaks():
    mushrooms = pd.read_csv(SHARED / "real" / "mushroom.csv")
    table = mt.logit("type ~ odor + spore_print_color + habitat + population", mushrooms).tidy()
    assert np.isfinite(table.drop(columns="term")).all(axis=None)
    assert ((table.conf_low * table.conf_high > 0) == (table.pvalue < 0.05)).all()
    # No profile is higher at zero than at the estimate.
    assert (table.pvalue[table.estimate.abs() > 0.01] < 1).all()


@pytest.fixture(scope="module")
def soybean():
    return mt.logit(SOYBEAN, pd.read_csv(SHARED / "real" / "soybean.csv"), na="level")


def test_the_search_goes_on_where_the_starts_disagree(soybean):
    starts = peaks._from_smoothed_counts(soybean._point.likelihood, peaks.Progress(False))
    assert soybean._point.value > max(peak.value for peak in starts) + 0.1


def test_limits_agree_with_pvalues_among_many_classes(soybean):
    for contrast in soybean._maximum.contrasts[[0, 4, 7]]:
        found = profile(soybean._point, contrast, 1.96)
        assert np.isfinite([found.low, found.high]).all()
        assert (found.low * found.high > 0) == (found.statistic > 1.96**2)
