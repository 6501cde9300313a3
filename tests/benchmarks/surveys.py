"""How often a survey's 95% intervals cover the truth: `surveys.py [runs] [design ...]`.

Every column has an effect, and the truth is the estimate from a very large sample. The levels of
the tests are in `levels/surveys.py`.
"""

import sys

import numpy as np
import pandas as pd

import mitables as mt
from tests.survey_designs import DESIGNS, SURVEY, Design, draw

POPULATION = Design(500_000, 1, 1)
COLUMNS = ["estimate", "conf_low", "conf_high"]
NEW_ROW = pd.DataFrame({"arm": [True], "t": 1.0, "u": 0.0})


def intervals(data):
    logit = mt.logit("y ~ arm + t + u", data, survey=SURVEY)
    ordinal = mt.ologit("grade ~ arm + t + u", data, survey=SURVEY)
    fourfold = mt.association("y ~ arm | z", data, survey=SURVEY).tidy()
    pooled = fourfold.stratum == "pooled"
    scales = mt.association("grade ~ site", data.astype({"site": int}), survey=SURVEY).tidy()
    parts = {
        "logit": logit.tidy()[1:],
        "ologit": ordinal.tidy(),
        "effects": logit.effects("arm")[1:].assign(term="arm"),
        "predict": logit.predict(NEW_ROW, level=0.95).assign(term="arm and t"),
        "arm in a stratum": fourfold[~pooled].drop_duplicates("term"),
        "arm, pooled": fourfold[pooled],
        "site": scales[~scales.term.str.contains("kappa")],
    }
    named = {
        name: pd.DataFrame(part).rename(columns={"probability": "estimate"}).set_index("term")
        for name, part in parts.items()
    }
    return pd.concat(named)[COLUMNS]


def coverage(design, truth, runs, rng):
    found = (intervals(draw(design, rng, effect=True)) for _ in range(runs))
    covered = [truth.between(each.conf_low, each.conf_high) for each in found]
    return 100 * pd.concat(covered, axis=1).mean(axis=1)


def main(runs, names):
    truth = intervals(draw(POPULATION, np.random.default_rng(len(DESIGNS)), effect=True)).estimate
    rates = {
        name: coverage(design, truth, runs, np.random.default_rng(number))
        for number, (name, design) in enumerate(DESIGNS.items())
        if name in names
    }
    print(pd.DataFrame(rates).round(1).to_string())


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000, sys.argv[2:] or DESIGNS)
