"""The level of the survey tests, and the coverage of their intervals: `surveys.py [runs]`.

In every design the clusters differ in the response and in the exposure, and the weights are
unequal and related to the response. `x` (three levels) is mostly shared within a cluster, `u`
varies within it, `rare` marks one case in fifty, and none of them is related to the response.
`z` is, so its measures are checked against those of a very large sample.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import mitables as mt

SURVEY = mt.Survey("w", "psu", "stratum")


class Design(NamedTuple):
    clusters: int
    strata: int
    size: int


DESIGNS = [Design(30, 1, 20), Design(30, 15, 20), Design(100, 10, 10), Design(400, 4, 1)]
POPULATION = Design(1_000_000, 1, 1)
MEASURES = ("gamma", "cramers_v", "uncertainty")


def draw(design, rng):
    psu = np.repeat(np.arange(design.clusters), design.size)
    n = psu.size
    z = rng.integers(2, size=n)
    latent = rng.normal(0, 0.8, design.clusters)[psu] + 0.7 * z + rng.logistic(size=n)
    shared = rng.integers(3, size=design.clusters)[psu]
    x = np.where(rng.random(n) < 0.6, shared, rng.integers(3, size=n))
    w = rng.lognormal(0, 0.3, design.clusters)[psu] * rng.lognormal(0, 0.3, n) * (1 + expit(latent))
    columns = {"y": latent > 1, "grade": np.digitize(latent, [-0.5, 1]), "z": z}
    columns |= {"x": pd.Categorical(x), "u": rng.normal(size=n), "rare": rng.random(n) < 0.02}
    return pd.DataFrame(columns | {"w": w, "psu": psu, "stratum": psu % design.strata})


def measures(data):
    return mt.association("grade ~ z", data, survey=SURVEY).tidy().set_index("term")


def covered(data, truth):
    found = measures(data)
    inside = (found.conf_low <= truth) & (truth <= found.conf_high)
    return {f"association, interval {term}": float(inside[term]) for term in MEASURES}


def pvalues(data):
    logit = mt.logit("y ~ x + u + z", data, survey=SURVEY)
    ordinal = mt.ologit("grade ~ x + u + z", data, survey=SURVEY)
    table = mt.loglin("~ (y + x + z)^2", data, survey=SURVEY)
    found = {
        "mi_test": mt.mi_test("y ~ x", data, survey=SURVEY).pvalue,
        "mi_test, given z": mt.mi_test("y ~ x | z", data, survey=SURVEY).pvalue,
        "loglin, fit": table.pvalue,
        "loglin, term": table.drop1().set_index("term").pvalue["y:x"],
        "logit, term rare": mt.logit("y ~ rare", data, survey=SURVEY).term_tests().pvalue[0],
    }
    measured = mt.association("grade ~ x", data.astype({"x": int}), survey=SURVEY)
    found["association, trend"] = measured.tests.set_index("term").pvalue["trend"]
    for name, fit in (("logit", logit), ("ologit", ordinal)):
        terms, rows = fit.term_tests().set_index("term"), fit.tidy().set_index("term")
        found |= {f"{name}, term {term}": terms.pvalue[term] for term in ("x", "u")}
        found |= {f"{name}, interval {term}": rows.pvalue[term] for term in ("x[T.1]", "u")}
    return found


def main(runs):
    rates = {}
    truth = measures(draw(POPULATION, np.random.default_rng(len(DESIGNS)))).estimate
    for number, design in enumerate(DESIGNS):
        rng = np.random.default_rng(number)
        samples = (draw(design, rng) for _ in range(runs))
        found = pd.DataFrame([pvalues(data) | covered(data, truth) for data in samples])
        rates["{} in {} of {}".format(*design)] = 100 * (found < 0.05).mean()
    print("Percent of tests that reject, or of intervals that miss; clusters in strata of size")
    print(pd.DataFrame(rates).round(1).to_string())


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
