import numpy as np
import pytest

import mitables as mt
from tests.conformance.shared import analysed, analyses


def uncertainty_of(table):
    y, x = table.names
    return table.mi(y, x) / table.entropy(y)


@analyses("association")
def test_measures_and_tests_agree_with_r(case):
    result = mt.association(case["formula"], analysed(case))
    tests = result.tests.set_index("term")
    found = {**result.tidy().set_index("term")["estimate"], **tests["statistic"]}
    found["fisher_p"] = tests.loc["fisher", "pvalue"]
    # The reference's uncertainty is that of a table with 1 / n² in each empty cell.
    counts = result.table.to_numpy()
    filled = mt.Table(np.where(counts, counts, result.n**-2), result.table.levels)
    measures = mt.association(case["formula"], filled).tidy().set_index("term")
    assert found["uncertainty"] == pytest.approx(uncertainty_of(result.table), rel=1e-10)
    found["uncertainty"] = measures.loc["uncertainty", "estimate"]
    for name, value in case["values"].items():
        assert found[name] == pytest.approx(value, rel=1e-5, abs=0), name
