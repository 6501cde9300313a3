"""Samples from clustered, weighted populations in which the truth is known.

Clusters differ in their risk, and the weights are unequal and related to the response. Only `z`
affects the response. Of the others, `x` (three levels) is mostly shared within a cluster, `arm`
(one cluster in three), `site` (four levels) and `t` (a number) wholly so; `u` (a number) and `f`
(six levels) vary within it, and `rare` marks one case in fifty.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import mitables as mt

SURVEY = mt.Survey("w", "psu", "stratum")
EFFECTS = {"x": 0.6, "arm": 1.2, "site": 0.5, "t": 0.5, "u": 0.4, "f": 0.25, "rare": 2.0}
MEAN_EFFECT = 2.4


class Design(NamedTuple):
    clusters: int
    strata: int
    size: int
    size_spread: float = 0.0  # the deviation of the log of a cluster's size


DESIGNS = {
    "30 clusters of 20": Design(30, 1, 20),
    "30 unequal clusters": Design(30, 1, 20, 0.6),
    "30 unequal clusters in 15 strata": Design(30, 15, 20, 0.6),
    "100 clusters of 4 in 10 strata": Design(100, 10, 4),
    "400 single cases": Design(400, 4, 1),
}


def draw(design, rng, effect=False):
    """With `effect`, every column acts on the response."""
    count = design.clusters
    sizes = np.ceil(design.size * rng.lognormal(0, design.size_spread, count)).astype(int)
    psu = np.repeat(np.arange(count), sizes)
    n = psu.size
    shared = rng.integers(3, size=count)[psu]
    columns = {
        "x": np.where(rng.random(n) < 0.6, shared, rng.integers(3, size=n)),
        "arm": (rng.permutation(count) % 3 == 0)[psu],
        "site": (rng.permutation(count) % 4)[psu],
        "t": rng.normal(size=count)[psu],
        "u": rng.normal(size=n),
        "f": rng.integers(6, size=n),
        "rare": rng.random(n) < 0.02,
    }
    z = rng.integers(2, size=n)
    latent = rng.normal(0, 0.8, count)[psu] + 0.7 * z + rng.logistic(size=n)
    if effect:
        latent += sum(EFFECTS[name] * values for name, values in columns.items()) - MEAN_EFFECT
    weights = rng.lognormal(0, 0.3, count)[psu] * rng.lognormal(0, 0.3, n) * (1 + expit(latent))
    columns |= {name: pd.Categorical(columns[name]) for name in ("x", "site", "f")}
    columns |= {"y": latent > 1, "grade": np.digitize(latent, [-0.5, 1]), "z": z}
    return pd.DataFrame(columns | {"w": weights, "psu": psu, "stratum": psu % design.strata})
