"""No p-value is missing from the script that measures their levels."""

import numpy as np
import pytest

from tests.benchmarks.levels import Study, all_studies, inventory
from tests.benchmarks.levels.table import markdown


@pytest.fixture(scope="module")
def examples():
    return inventory.examples()


def test_every_kind_of_result_is_looked_at(examples):
    results, _ = examples
    assert inventory.public_results() <= set(map(type, results))


def test_every_pvalue_has_a_dense_and_a_sparse_study(examples):
    printed = inventory.printed_pvalues(*examples)
    assert {"anova", "TwoStepTest.cmh", "LogitFit.contrasts", "Pairs.tidy"} <= printed
    studies = [study for module in all_studies().values() for study in module]
    for sparse in (False, True):
        covered = {name for study in studies if study.sparse == sparse for name in study.covers}
        assert sorted(printed - covered) == []


def test_a_level_outside_the_band_is_flagged():
    def draw(rng, effect):
        pvalue = rng.random() / (10 if effect else 1)
        return {"right": pvalue, "high": pvalue / 2, "low": 2 * pvalue, "bound": 2 * pvalue}

    rates = Study("uniform", draw, True, [], conservative=["bound", "high"]).measure(5000)
    assert rates["name"][rates["outside"]].tolist() == ["high", "low"]
    assert np.allclose(rates["power"], [0.5, 1, 0.25, 0.25], atol=0.06)
    assert markdown(rates, 0.05).count("†") == 1
