"""A simulated p-value shows its error, and that error is the spread over seeds."""

import pickle
import re

import numpy as np
import pytest

import mitables as mt
from mitables.digits import format_pvalue
from mitables.simulated import Simulated


@pytest.mark.parametrize(
    ("pvalue", "error", "text"),
    [
        (0.251, 0.024, "0.25 ± 0.02"),
        (0.251, 0.0096, "0.25 ± 0.01"),
        (0.0312, 0.0017, "0.031 ± 0.002"),
        (0.0312, 1e-5, "0.0312"),
        (0.0012, 0.00034, "0.0012 ± 0.0003"),
        (3.14e-7, 6e-8, "(3.1 ± 0.6)e-07"),
        (3.14e-7, 1e-9, "3.1e-07"),
        (1e-4, 1e-4, "<0.0008"),
        (1e-9, 3e-9, "<5e-07"),
        (1e-200, 1e-198, "<1e-16"),
        (1.0, 0.0, "1.0000"),
    ],
)
def test_only_known_digits_are_shown(pvalue, error, text):
    assert format_pvalue(pickle.loads(pickle.dumps(Simulated(pvalue, error)))) == text


@pytest.fixture
def sparse():
    return mt.Table(np.random.default_rng(1).poisson(2, (4, 4, 4)))


TESTS = {
    "permutation": lambda t, seed: mt.mi_test(
        "x1 ~ x2 | x3", t, method="permutation", permutations=999, seed=seed
    ),
    "cumulants": lambda t, seed: mt.mi_test("x1 ~ x2 | x3", t, seed=seed),
    "walk": lambda t, seed: mt.two_step_test("x1 ~ x2 | x3", t, seed=seed).interaction,
    "loglinear": lambda t, seed: mt.loglin("~ .^2", t, seed=seed),
}


@pytest.mark.parametrize("name", TESTS)
def test_the_error_is_the_spread_over_seeds(sparse, name):
    results = [TESTS[name](sparse, seed) for seed in range(30)]
    spread = np.std([result.pvalue for result in results], ddof=1)
    assert 0.6 < np.mean([result.pvalue.error for result in results]) / spread < 1.6
    assert format_pvalue(results[0].pvalue) in str(results[0].summary())


def test_a_repr_shows_the_error(sparse):
    assert re.search(r"p = 0\.\d\d ± 0\.0\d>", repr(TESTS["walk"](sparse, 0)))


def test_summaries_and_reports_print_no_simulated_pvalue_bare(sparse, tmp_path):
    two_step = mt.two_step_test("x1 ~ x2 | x3", sparse)
    identity = mt.mi_identity("x1 ~ x2 + x3", sparse)
    association = mt.association("x1 ~ x2 | x3", sparse)
    smaller = mt.loglin("~ .", sparse)
    anova = mt.anova(smaller, mt.loglin("~ .^2", sparse))
    frames = [two_step.tidy(), identity.tidy(), association.tests, smaller.glance(), anova]
    for result, frame in zip(
        [two_step, identity, association, smaller, anova], frames, strict=True
    ):
        mt.report(result, path=tmp_path / "report.md")
        text = (tmp_path / "report.md").read_text(encoding="utf-8")
        simulated = frame["pvalue"][frame["pvalue_error"] > 1e-3]
        assert len(simulated)
        assert "±" in text
        assert "pvalue_error" not in text.replace("\\", "")
        assert not any(re.search(rf"\b{pvalue:.4f}\b", text) for pvalue in simulated)
