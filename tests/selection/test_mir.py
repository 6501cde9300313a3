import pytest

import mitables as mt
from tests import designs


def naive_mir(data, joint):
    def test(column, given):
        formula = f"y ~ {column}" + (f" | {'+'.join(given)}" if given else "")
        return mt.mi_test(formula, data, method="chi2")

    def ratio(column, given, joint=False):
        result = test("+".join([*given, column]), []) if joint else test(column, given)
        return result.deviance / max(result.df, 1)

    chosen, seen = [], []
    while set(chosen) not in seen:
        seen.append(set(chosen))
        entrants = [
            c for c in data.columns[:-1] if c not in chosen and test(c, chosen).pvalue < 0.05
        ]
        if entrants:
            chosen.append(max(entrants, key=lambda c: ratio(c, chosen, joint)))
        rest = {c: [other for other in chosen if other != c] for c in chosen}
        while weak := [c for c in chosen if test(c, rest[c]).pvalue >= 0.05]:
            chosen.remove(min(weak, key=lambda c: ratio(c, rest[c])))
            rest = {c: [other for other in chosen if other != c] for c in chosen}
    return chosen


@pytest.mark.parametrize("ratio", ["conditional", "joint"])
def test_mir_follows_the_paper(rng, ratio):
    for _ in range(4):
        data = designs.main_effects(rng, n=300, m=12, count=3, effect=0.8)[0]
        selection = mt.mi_select("y ~ .", data, method=mt.MIR(ratio=ratio))
        assert selection.selected == naive_mir(data, ratio == "joint")
    assert "controls no" in str(selection.summary())
