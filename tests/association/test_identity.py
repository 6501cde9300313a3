import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mitables as mt
from tests.helpers import coded_rows


@settings(max_examples=25)
@given(
    coded_rows("yabc", levels=3), st.permutations("abc"), st.sampled_from(["given", "rearranged"])
)
def test_the_terms_add_up_in_every_order(rows, names, order):
    table, right = mt.xtabs("~ .", rows), " + ".join(names)
    totals = {
        f"y ~ {right}": table.mi("y", names),
        f"~ {right} + y": table.multi_information(),
        f"y ~ {names[0]} + {names[1]} | {names[2]}": table.mi("y", names[:2], names[2]),
    }
    for formula, total in totals.items():
        terms = mt.mi_identity(formula, rows, order=order).terms
        assert terms.mi.sum() == pytest.approx(total, abs=1e-9)
        assert (terms.deviance >= 0).all()


def test_admissions(ucb):
    terms = mt.mi_identity("Admit ~ Dept + Gender", ucb, order="given").terms
    assert terms.term.tolist() == [
        "I(Dept; Admit)",
        "Int(Gender; Admit | Dept)",
        "Par(Gender; Admit | Dept)",
    ]
    assert terms.deviance[1:].tolist() == pytest.approx([20.2042753, 1.5312315])
    assert (terms.df.tolist(), terms.share.sum()) == ([5, 5, 1], pytest.approx(1))


def test_the_variable_that_interacts_least_goes_last():
    dayton = mt.datasets.load("dayton")
    names = ["alcohol", "cigarette", "sex", "race"]

    def last_interaction(name):
        right = " + ".join([*(other for other in names if other != name), name])
        return mt.mi_identity(f"marijuana ~ {right}", dayton, order="given").terms.pvalue.iloc[-2]

    assert mt.mi_identity("marijuana ~ .", dayton).order[-1] == max(names, key=last_interaction)


def test_a_selection_decomposes_its_own_table(titanic):
    identity = mt.mi_select("Survived ~ .", titanic).identity()
    assert identity.deviance == pytest.approx(mt.mi_test("Survived ~ .", titanic).deviance)
    assert "optimistic" in str(identity.summary())


def test_rearranging_does_not_find_interactions_in_noise():
    rng = np.random.default_rng(0)
    tables = (mt.Table(rng.poisson(94, [2] * 5)) for _ in range(200))
    first = [mt.mi_identity("x1 ~ .", table).terms.pvalue[1] for table in tables]
    assert np.mean(np.array(first) < 0.05) < 0.09


@pytest.mark.parametrize("seed", range(4))
def test_in_a_sparse_table_the_last_variable_has_the_least_significant_int(seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.integers(0, 3, (150, 4)), columns=list("yabc"))
    pvalues = {
        x: mt.two_step_test(f"{x} ~ y | {z}", rows).interaction.pvalue
        for x, z in {"a": "b + c", "b": "a + c", "c": "a + b"}.items()
    }
    last = mt.mi_identity("y ~ a + b + c", rows).terms.query("kind == 'Int'").iloc[-1]
    assert (last["variable"], last["pvalue"]) == max(pvalues.items(), key=lambda item: item[1])
