"""Error rates and power of the two-step test and of loglinear tests, by simulation.

python -m tests.benchmarks.simulate_loglinear levels --runs 1000
"""

import argparse

import numpy as np

import mitables as mt
from mitables.association.split import split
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
    return [split(Triple(cells_of(table), [0], [1], [2]), run) for run, table in enumerate(drawn)]


def rate(tests):
    return f"{np.mean([test.pvalue <= 0.05 for test in tests]):.1%}"


def levels(rng, design, runs):
    _, interaction, partial = zip(*splits(rng, design, runs), strict=True)
    strong = [parts[1] for parts in splits(rng, design, runs, common=3.0)]
    return f"Par {rate(partial)} | Int {rate(interaction)} | Int, odds ratio 20 {rate(strong)}"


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
    tests = [parts[1] for parts in splits(rng, design, runs, common=1.0, interaction=size)]
    oracle = np.mean([test.deviance for test in tests] > np.quantile(deviances, 0.95))
    return f"Int {rate(tests)} | G² at its critical value {oracle:.1%}"


# The shape, the cases and a true model.
FITS = {
    "all two-way, 2⁵, 60 cases": ((2,) * 5, 60, "~ .^2"),
    "all two-way, 3⁴, 60 cases": ((3,) * 4, 60, "~ .^2"),
    "all two-way, 2⁸, 150 cases": ((2,) * 8, 150, "~ .^2"),
    "a four-cycle, 4⁴, 300 cases": ((4,) * 4, 300, "~ x1*x2 + x2*x3 + x3*x4 + x4*x1"),
    "a chain, 4⁴, 100 cases": ((4,) * 4, 100, "~ x1*x2 + x2*x3 + x3*x4"),
    "quasi-symmetry, 8², 150 cases": ((8, 8), 150, "~ x1 + x2 + symm(x1, x2)"),
    "symmetry, 8², 100 cases": ((8, 8), 100, "~ symm(x1, x2)"),
    "quasi-independence, 6², 60 cases": ((6, 6), 60, "~ x1 + x2 + diag(x1, x2)"),
    "uniform association, 6², 60 cases": ((6, 6), 60, "~ x1 + x2 + score(x1):score(x2)"),
}


def fits(rng, design, runs):
    shape, n, formula = FITS[design]
    truth = mt.loglin(formula, mt.Table(rng.gamma(0.7, size=shape))).fitted.to_numpy()
    drawn = list(tables(rng, n, truth.reshape(shape) / truth.sum(), runs))
    ours = [mt.loglin(formula, table, seed=run) for run, table in enumerate(drawn)]
    textbook = [mt.loglin(formula, table, method="chi2") for table in drawn]
    return f"default {rate(ours)} | χ² {rate(textbook)}"


def stated(rng, design, runs):
    n, _, x, y = THREE_WAY[design]
    drawn = tables(rng, n, three_way_shares(design, common=1.5), runs)
    ratio = np.exp(1.5 / (len(x) - 1) / (len(y) - 1))
    return rate([mt.mi_test("x1 ~ x2 | x3", table, odds_ratio=ratio) for table in drawn])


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
    "levels": (levels, THREE_WAY),
    "power": (power, THREE_WAY),
    "stated": (stated, THREE_WAY),
    "fits": (fits, FITS),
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
