"""How much longer tables, binning, filters and comparisons take on ten times the data.

    python -m tests.benchmarks.growth [words that the calls' names must contain]

Each figure is the CPU time at the larger size, over that at the smaller. The target is 12 at most.
"""

import sys
import time
from functools import cache, partial

import numpy as np
import pandas as pd

import mitables as mt
from mitables.selection.filters import FILTERS
from tests import designs


@cache
def labels(rows, columns, levels):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, levels, (rows, columns))
    signal = rng.permutation(np.linspace(-1, 1, levels))[codes[:, :3]].sum(axis=1)
    return designs.frame(codes, designs.events(rng, signal)).astype("category")


@cache
def numbers(rows, columns, levels):
    """Here the levels are the response's."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, columns))
    noisy = values[:, :3].sum(axis=1) + rng.normal(size=rows)
    return designs.frame(values, pd.qcut(noisy, levels, labels=False)).astype({"y": "category"})


@cache
def table(*size):
    return mt.xtabs("~ .", labels(*size))


def pooled_in_pairs(table):
    levels = table.levels["x1"]
    return table.merge_levels("x1", {f"g{i}": levels[i : i + 2] for i in range(0, len(levels), 2)})


OF_TABLES = {
    "margin": lambda t: t.margin(t.names[1:]),
    "slice": lambda t: t.slice(x1=t.levels["x1"][::2]),
    "merge_levels": pooled_in_pairs,
    "proportions": lambda t: t.proportions("x1"),
    "entropy": lambda t: t.entropy(),
    "mi": lambda t: t.mi("y", "x1", given=t.names[1:-1]),
    "multi_information": lambda t: t.multi_information(),
    "interaction_information": lambda t: t.interaction_information("y", "x1", t.names[1:-1]),
    "tidy": lambda t: t.tidy(),
    "summary": lambda t: t.summary(),
}
# Each call, its data, and the smaller rows, columns and levels.
CALLS = {
    "xtabs": (partial(mt.xtabs, "~ ."), labels, (10_000, 5, 300)),
    **{f"Table.{name}": (call, table, (10_000, 5, 300)) for name, call in OF_TABLES.items()},
    **{
        f"discretize, {rule}": (
            partial(mt.discretize, "y ~ .", method=rule),
            numbers,
            (5000, 10, 2),
        )
        for rule in ("auto", "chaid", "mdlp", "quantile")
    },
    "discretize, chaid of labels": (
        partial(mt.discretize, "y ~ .", method="chaid"),
        labels,
        (5_000, 10, 15),
    ),
    **{
        name: (partial(mt.mi_select, "y ~ .", method=name, progress=False), labels, (20_000, 50, 3))
        for name in FILTERS
        if name != "relieff"
    },
    "relieff": (partial(mt.mi_select, "y ~ .", method="relieff"), labels, (5_000, 20, 3)),
    "compare": (partial(mt.compare, "y ~ .", folds=3, progress=False), labels, (1_000, 10, 5)),
    "stability": (
        partial(mt.stability, "y ~ .", resamples=5, progress=False),
        labels,
        (5_000, 50, 5),
    ),
}


def cpu_seconds(call, data):
    times = []
    while len(times) < 4 and sum(times) < 0.5:
        start = time.process_time()
        call(data)
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    print("| Call | ms | Rows × 10 | Columns × 10 | Levels × 10 |")
    for name, (call, make, size) in CALLS.items():
        if all(word in name for word in sys.argv[1:]):
            call(make(*size))
            base = cpu_seconds(call, make(*size))
            larger = (size * (1 + 9 * np.eye(3, dtype=int))).tolist()
            ratios = " | ".join(f"{cpu_seconds(call, make(*s)) / base:.1f}" for s in larger)
            print(f"| {name} | {1000 * base:,.1f} | {ratios} |", flush=True)
