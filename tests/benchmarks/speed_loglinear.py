"""Loglinear fits beside R's `loglin`."""

from functools import partial

import numpy as np
import pandas as pd

import mitables as mt
from tests.benchmarks.peers import r_seconds, seconds


def two_way(levels, variables):
    """Five cases a cell, each variable copying the one before it in three cases of ten."""
    rng = np.random.default_rng(levels * variables)
    codes = rng.integers(0, levels, (variables, 5 * levels**variables), np.int8)
    for j in range(1, variables):
        codes[j] = np.where(rng.random(codes.shape[1]) < 0.3, codes[j - 1], codes[j])
    table = mt.xtabs("~ .", pd.DataFrame({f"x{j}": column for j, column in enumerate(codes)}))
    counts = table.to_frame()
    setup = (
        f"t <- array(tail(c(values), {len(counts)}), rep({levels}, {variables}))"
        f"; pairs <- combn({variables}, 2, simplify = FALSE)"
    )
    call = "loglin(t, pairs, eps = 1e-8, iter = 1000, print = FALSE)"
    times = [seconds(partial(mt.loglin, "~ .^2", data)) for data in (table, counts)]
    return times, r_seconds("stats", call, counts, setup)


WORKLOADS = {
    "all two-way loglinear fit, 2¹⁰ cells": (partial(two_way, 2, 10), "3×"),
    "all two-way loglinear fit, 4⁶ cells": (partial(two_way, 4, 6), "3×"),
    "all two-way loglinear fit, 3¹⁰ cells": (partial(two_way, 3, 10), "20×"),
    "all two-way loglinear fit, 4¹⁰ cells": (partial(two_way, 4, 10), "20×"),
}
