"""Selection with many true features, beside abess and one default path of glmnet."""

import math
from functools import partial
from importlib.util import find_spec

import numpy as np

import mitables as mt
from tests import designs
from tests.benchmarks.peers import r_seconds, seconds

STUDIES = {
    "2,000 × 200 genotypes, 20 true": partial(
        designs.many_genotypes, n=2000, m=200, count=20, effect=0.7
    ),
    "10,000 × 1,000 genotypes, 50 true": partial(
        designs.many_genotypes, n=10_000, m=1000, count=50, effect=0.35
    ),
    "100,000 × 200 genotypes, 30 true": partial(
        designs.many_genotypes, n=100_000, m=200, count=30, effect=0.15
    ),
    "50,000 × 100 numbers, 20 true": partial(
        designs.many_numbers, n=50_000, m=100, count=20, effect=0.15
    ),
}


def abess_fit(features, y):
    from abess import LogisticRegression

    most = min(100, features.shape[1])
    return LogisticRegression(path_type="gs", ic_type="gic", s_min=0, s_max=most, thread=2).fit(
        features, y
    )


def beside(peer, design):
    data, truth = design(np.random.default_rng(0))
    select = partial(mt.mi_select, "y ~ .", data, progress=False)
    assert truth <= set(select().selected)
    theirs = math.nan
    if peer == "glmnet":
        theirs = r_seconds("glmnet", 'glmnet(x, y, family = "binomial")', data, as_matrix=True)
    elif find_spec("abess"):
        theirs = seconds(
            partial(abess_fit, data.drop(columns="y").to_numpy(float), data.y.to_numpy())
        )
    return [seconds(select)], theirs


WORKLOADS = {
    f"{name}, {peer}": (partial(beside, peer, design), target)
    for name, design in STUDIES.items()
    for peer, target in (("abess", "10×"), ("glmnet", "2×"))
}
