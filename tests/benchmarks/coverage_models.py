"""How often the 95% intervals of contrasts, effects and predictions cover.

python -m tests.benchmarks.coverage_models [runs]
"""

import sys
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import mitables as mt

NEW = pd.DataFrame({"g": ["b"], "x": [0.5]})
EFFECT, SLOPE = 0.7, 0.6


def linear(rows):
    return (EFFECT * (rows["g"] == "b") + SLOPE * rows["x"]).to_numpy()


def cumulative(thresholds):
    return lambda rows: np.diff(expit(thresholds - linear(rows)[:, None]), prepend=0, append=1)


def multinomial(rows):
    return softmax(np.outer(linear(rows) - 0.3, [0, -0.5, 1]), axis=1)


MODELS = {
    "binary": (mt.logit, cumulative(np.array([0.6]))),
    "multinomial": (mt.logit, multinomial),
    "ordinal": (mt.ologit, cumulative(np.array([-0.5, 1]))),
}


def drawn(rng, n, chances):
    rows = pd.DataFrame({"g": np.resize(["a", "b"], n), "x": rng.normal(size=n)})
    return rows.assign(y=rng.multinomial(1, chances(rows)).argmax(axis=1))


def covers(frame, truth):
    """The last row, which is of the last class."""
    return frame["conf_low"].iloc[-1] <= truth <= frame["conf_high"].iloc[-1]


def coverage(rng, runs):
    hits = defaultdict(lambda: defaultdict(list))
    for n in (30, 100):
        for name, (fit, chances) in MODELS.items():
            for _ in range(runs):
                rows, found = drawn(rng, n, chances), hits[name, n]
                model = fit("y ~ g + x", rows)
                risk = chances(rows.assign(g="b"))[:, -1].mean()
                found["contrasts"].append(covers(model.contrasts("g"), np.exp(EFFECT)))
                found["effects"].append(covers(model.effects("g", at="b"), risk))
                found["predict"].append(covers(model.predict(NEW, 0.95), chances(NEW)[0, -1]))
        for _ in range(runs):  # sets of a case and two controls
            rows = pd.DataFrame({"g": rng.choice(["a", "b"], 3 * n), "x": rng.normal(size=3 * n)})
            cases = rng.multinomial(1, softmax(linear(rows).reshape(n, 3), axis=1))
            model = mt.logit("y ~ g + x | s", rows.assign(y=cases.ravel(), s=rows.index // 3))
            hits["matched", n]["contrasts"].append(covers(model.contrasts("g"), np.exp(EFFECT)))
    shares = {key: {k: np.mean(v) for k, v in found.items()} for key, found in hits.items()}
    return pd.DataFrame(shares).T


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    print(coverage(np.random.default_rng(0), runs).round(3))
