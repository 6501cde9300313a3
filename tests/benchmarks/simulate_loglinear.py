"""The power of Int beside the best that G² could do, and the sample sizes of `mi_power`.

python -m tests.benchmarks.simulate_loglinear power --runs 300
"""

import argparse

import numpy as np

import mitables as mt
from mitables.association.split import Split
from mitables.inference.independence import Triple
from mitables.tables.table import cells_of
from tests import designs

# Rows, strata, and the shares of x and y.
THREE_WAY = {
    "2 × 2, 2,000 rows, 4 strata": (2000, 4, [1, 1], [1, 2]),
    "2 × 2, 100 rows, 4 strata": (100, 4, [1, 1], [1, 1]),
    "2 × 2, 400 rows, 100 strata": (400, 100, [1, 1], [1, 1]),
    "3 × 2, 300 rows, 27 strata": (300, 27, [1, 2, 1], [1, 1]),
    "3 × 2, 600 rows, 81 strata": (600, 81, [1, 2, 1], [1, 1]),
    "3 × 3, 60 rows, 3 strata": (60, 3, [1, 1, 1], [1, 1, 1]),
    "6 × 6, 200 rows, 6 strata": (200, 6, [1] * 6, [1] * 6),
    "rare levels, 5 × 4, 1,000 rows, 3 strata": (1000, 3, [50, 30, 15, 4, 1], [70, 25, 4, 1]),
    "rare allele, 6% events, 664 rows, 9 strata": (664, 9, [81, 18, 1], [94, 6]),
}


def three_way_shares(design, common=0.0, interaction=0.0):
    """A linear-by-linear association, which `interaction` varies from stratum to stratum."""
    _, strata, x, y = THREE_WAY[design]
    product = np.outer(np.linspace(-0.5, 0.5, len(x)), np.linspace(-0.5, 0.5, len(y)))
    slopes = common + interaction * np.where(np.arange(strata) % 4 < 2, 1, -1)
    shares = designs.null_counts(np.random.default_rng(0), 10**12, strata, x, y)
    shares = shares * np.exp(np.multiply.outer(product, slopes))
    return shares / shares.sum()


def tables(rng, n, shares, runs):
    return (mt.Table(rng.multinomial(n, shares.ravel()).reshape(shares.shape)) for _ in range(runs))


def splits(rng, design, runs, **association):
    drawn = tables(rng, THREE_WAY[design][0], three_way_shares(design, **association), runs)
    triples = (Triple(cells_of(table), [0], [1], [2]) for table in drawn)
    return [Split.of(triple, "auto", run) for run, triple in enumerate(triples)]


def rate(tests):
    return f"{np.mean([test.pvalue <= 0.05 for test in tests]):.1%}"


def power(rng, design, runs):
    """Int beside G² at its simulated critical value, which knows the true null table."""
    n, strata, x, y = THREE_WAY[design]
    size = 4 * (strata * (len(x) - 1) * (len(y) - 1)) ** 0.25 * (len(x) * len(y) / n) ** 0.5
    shares = three_way_shares(design, common=1.0, interaction=size)
    null = mt.loglin("~ .^2", mt.Table(shares)).fitted.to_numpy().reshape(shares.shape)
    deviances = [
        mt.two_step_test("x1 ~ x2 | x3", table, method="chi2").interaction.deviance
        for table in tables(rng, n, null / null.sum(), 2 * runs)
    ]
    tests = [parts.interaction for parts in splits(rng, design, runs, common=1.0, interaction=size)]
    oracle = np.mean([test.deviance for test in tests] > np.quantile(deviances, 0.95))
    return f"Int {rate(tests)} | G² at its critical value {oracle:.1%}"


POPULATIONS = {
    "2 × 2, weak": [[[26], [24]], [[24], [26]]],
    "2 × 2, moderate": [[[3], [2]], [[2], [3]]],
    "2 × 2, strong": [[[8], [2]], [[2], [8]]],
    "2 × 2, rare events": [[[99], [1]], [[95], [5]]],
    "3 × 2, 27 strata": three_way_shares("3 × 2, 300 rows, 27 strata", common=2.0),
}


def sample_size(rng, design, runs):
    shares = np.array(POPULATIONS[design]) / np.sum(POPULATIONS[design])
    planned = mt.mi_power("x1 ~ x2 | x3", mt.Table(shares), power=0.8, seed=1)
    found = rate([mt.mi_test("x1 ~ x2 | x3", t) for t in tables(rng, planned.n, shares, runs)])
    return f"n {planned.n:,} | {planned.method} {planned.power:.1%} | observed {found}"


STUDIES = {
    "power": (power, THREE_WAY),
    "sample_size": (sample_size, POPULATIONS),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--only", default="", help="run the designs whose names contain this")
    arguments = parser.parse_args()
    simulate, cases = STUDIES[arguments.study]
    for name in (name for name in cases if arguments.only in name):
        print(
            f"| {name} | {simulate(np.random.default_rng(0), name, arguments.runs)} |", flush=True
        )
