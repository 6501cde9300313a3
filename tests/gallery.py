"""Results of every kind, tidy and awkward, to be drawn and reported."""

from functools import cache

import numpy as np
import pandas as pd

import mitables as mt

HOSTILE = ["<script>alert(1)</script>", "$5 to $9", "a|b", "100%", "_x_", r"\end{x} & #1", "[é]*"]
LONG = [
    "Highest level of education completed by the respondent",
    "Region of residence at the time of the first interview",
    "Self-reported general health in the last twelve months",
    "Employment status of the head of the household",
]


def tidy_results():
    titanic, ucb, anes = map(mt.datasets.load, ["titanic", "ucb", "anes96"])
    selection = mt.mi_select("Survived ~ .", titanic)
    shares = mt.Table([[0.3, 0.2], [0.2, 0.3]], {"arm": ["a", "b"], "cured": ["no", "yes"]})
    crew = [{"Class": "Crew", "Age": "Child"}]
    return {
        "table": mt.xtabs("Freq ~ .", titanic),
        "test": mt.mi_test("Admit ~ Gender | Dept", ucb),
        "two_step": mt.two_step_test("Admit ~ Gender | Dept", ucb),
        "association": mt.association("Admit ~ Gender | Dept", ucb),
        "power": mt.mi_power("cured ~ arm", shares, power=0.8),
        "loglinear": mt.loglin("~ .^2", titanic, structural_zeros=crew, method="chi2"),
        "selection": selection,
        "spfs": mt.mi_select("vote ~ .", anes, method="spfs"),
        "identity": selection.identity(),
        "logit": selection.fit(),
        "ordinal": mt.ologit("PID ~ age + vote", anes),
        "conditional": mt.logit("Survived ~ Sex | Class", titanic),
        "anova": mt.anova(mt.loglin("~ .", ucb), mt.loglin("~ .^2", ucb), mt.loglin("~ .^3", ucb)),
        "drop1": mt.logit("Admit ~ Gender + Dept", ucb).drop1(),
        "effects": mt.logit("vote ~ age + selfLR", anes).effects("age"),
        "bins": mt.discretize("vote ~ age + income", anes),
        "pairs": mt.mi_pairs("Survived ~ .", titanic),
        "comparison": mt.compare(
            "vote ~ .", anes, methods=["mim", "spfs"], baselines=["all"], folds=3
        ),
        "stability": mt.stability("vote ~ .", anes, method="spfs", resamples=5),
    }


def awkward_results():
    rng = np.random.default_rng(0)

    def skewed(levels, n=1500):
        return rng.choice(levels, n, p=np.diff(np.linspace(0, 1, len(levels) + 1) ** 2.5))

    answers = [f"A rather long description of the answer numbered {i}" for i in range(10)]
    long = pd.DataFrame({n: skewed(answers[:k]) for n, k in zip(LONG, [4, 3, 2, 2], strict=True)})
    tens = pd.DataFrame({name: skewed([f"level {i}" for i in range(10)]) for name in "abc"})
    tens["y"] = skewed(["no", "yes"])
    hostile = pd.DataFrame({"$a$ <b>": skewed(HOSTILE), "_c|d%": skewed(HOSTILE[:2])})
    hostile["y_$^$"] = skewed(HOSTILE[3:5])
    wide = pd.DataFrame({f"{LONG[j % 4]} {j}": rng.normal(size=1500) for j in range(30)})
    wide["y"] = wide.sum(axis=1) + rng.normal(size=1500) > 0
    sparse = pd.DataFrame({"x": skewed([0, 1], 150), "y": skewed([0, 1], 150)})
    sparse["z"] = skewed(answers, 150)
    eight = pd.DataFrame({name: skewed(["no", "yes"]) for name in "abcdefgh"})
    eight.loc[:400, "h"] = eight["g"]
    return {
        "eight_table": mt.xtabs("~ .", eight),
        "eight_fit": mt.loglin("~ . + a:b", eight, method="chi2"),
        "eight_strata": mt.association("h ~ g | a + b + c + d + e + f", eight),
        "long_logit": mt.logit(f"`{LONG[2]}` ~ .", long),
        "long_strata": mt.two_step_test(
            f"`{LONG[3]}` ~ `{LONG[2]}` | `{LONG[0]}` + `{LONG[1]}`", long, method="chi2"
        ),
        "long_table": mt.xtabs("~ .", long),
        "long_fit": mt.loglin(f"~ . + `{LONG[0]}`:`{LONG[1]}`", long, method="chi2"),
        "ten_by_ten": mt.xtabs("~ a + b", tens),
        "ten_cubed": mt.xtabs("~ a + b + c", tens),
        "ten_strata": mt.two_step_test("y ~ a | b", tens, method="chi2"),
        "six_variables": mt.xtabs("Freq ~ .", mt.datasets.load("coronary")),
        "one_variable": mt.xtabs("~ a", tens),
        "hostile_fit": mt.loglin("~ .", hostile, method="chi2"),
        "hostile_logit": mt.logit("`y_$^$` ~ .", hostile),
        "empty_strata": mt.two_step_test("y ~ x | z", sparse, method="chi2"),
        "one_stratum": mt.two_step_test("x1 ~ x2", mt.Table([[3, 0], [0, 3]])),
        "thirty_features": mt.mi_select("y ~ .", wide, method="mrmr", k=30, bins=3),
        "thirty_terms": mt.logit("y ~ .", wide),
        "thirty_bins": mt.discretize("y ~ .", wide, method="quantile"),
        "thirty_pairs": mt.mi_pairs("y ~ .", wide),
        "thirty_stable": mt.stability("y ~ .", wide, method="mim", k=20, bins=3, resamples=4),
        "ten_classes": mt.discretize("a ~ x", tens.assign(x=rng.normal(size=1500)), bins=10),
        "nothing": mt.mi_select("y ~ .", tens),
    }


@cache
def results():
    return tidy_results() | awkward_results()
