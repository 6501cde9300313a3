"""`mi_test` of conditional independence, on tables whose margins differ between strata."""

from functools import partial

import numpy as np

import mitables as mt
from tests.benchmarks.levels.study import Study
from tests.designs import NULL_TABLES, null_shares

NAME = "`mi_test`"
DENSE = ("2 × 2, 200 rows", "2 × 2, 80,000 rows, 2,000 strata", "10 × 2, 1,000 rows, 10 strata")


def tilted(rng, shares, n):
    """An association of about the size that a test on this many df can find in `n` cases."""
    df = (shares.shape[0] - 1) * (shares.shape[1] - 1) * shares.shape[2]
    tilt = rng.normal(size=shares.shape)
    for axis in (0, 1):
        tilt -= np.average(tilt, axis, shares, keepdims=True)
    noncentrality = 4 + 3 * np.sqrt(df)
    tilt *= np.sqrt(noncentrality / n / np.average(tilt**2, weights=shares))
    shares = shares * np.maximum(1 + tilt, 0)
    return shares / shares.sum()


def independence(rng, effect, n, shares):
    shares = tilted(rng, shares, n) if effect else shares
    table = mt.Table(rng.multinomial(n, shares.ravel()).reshape(shares.shape))
    return {NAME: mt.mi_test("x1 ~ x2 | x3", table).pvalue}


STUDIES = [
    Study(
        design,
        partial(independence, n=n, shares=null_shares(*margins)),
        sparse=design not in DENSE,
        covers=["MITest.pvalue", "MITest.log_pvalue", "MITest.tidy"],
    )
    for design, (n, *margins) in NULL_TABLES.items()
]
