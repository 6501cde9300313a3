import numpy as np
import pandas as pd

import mitables as mt
from tests.conformance.shared import SHARED, needs_shared

pytestmark = needs_shared


def test_limits_agree_with_pvalues_on_a_likelihood_of_many_peaks():
    mushrooms = pd.read_csv(SHARED / "real" / "mushroom.csv")
    table = mt.logit("type ~ odor + spore_print_color + habitat + population", mushrooms).tidy()
    assert np.isfinite(table.drop(columns="term")).all(axis=None)
    assert ((table.conf_low * table.conf_high > 0) == (table.pvalue < 0.05)).all()
