"""How often `association`'s 95% intervals cover.

python -m tests.benchmarks.coverage {fourfold,measures,pooled} [--runs N]
"""

import argparse
import itertools

import numpy as np
import pandas as pd
from scipy import stats

from mitables.association.measures.catalogue import AGREEMENT, FOURFOLD, NOMINAL, ORDINAL
from mitables.association.measures.pooled import POOLED

LEVEL = 0.95
GROUPS = [(15, 15), (10, 20), (25, 25), (20, 80), (100, 100)]
RISKS = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95]
SIZES = [30, 100, 500]
# Each is a bivariate normal, cut to these margins, at each of the correlations.
MARGINS = {
    "2 × 2": ([0.5, 0.5], [0.6, 0.4]),
    "2 × 4": ([0.5, 0.5], [0.25] * 4),
    "3 × 3": ([1 / 3] * 3, [1 / 3] * 3),
    "4 × 4, skewed": ([0.4, 0.3, 0.2, 0.1], [0.4, 0.3, 0.2, 0.1]),
}
CORRELATIONS = [0, 0.15, 0.5, 0.8]
STRATA = [(3, 5, 5), (5, 20, 20), (15, 1, 1), (50, 1, 1), (40, 1, 4)]  # how many, and their groups


def population(rows, columns, correlation):
    grid = stats.norm.ppf((np.arange(6000) + 0.5) / 6000)
    cuts = stats.norm.ppf(np.cumsum([0, *columns]).clip(0, 1))
    below = stats.norm.cdf((cuts - correlation * grid[:, None]) / np.sqrt(1 - correlation**2))
    parts = np.split(np.diff(below), np.rint(np.cumsum(rows)[:-1] * grid.size).astype(int))
    cells = np.array([part.sum(axis=0) for part in parts])
    return cells / cells.sum()


def truth(measure, shares):
    return measure.of(shares[None], LEVEL, are_cases=False).estimate.item()


def covers(found, value):
    """An interval that is undefined counts as a miss."""
    return (found.conf_low <= value + 1e-7) & (value - 1e-7 <= found.conf_high)


def fourfold(runs, rng):
    """Exact, over every pair of binomial counts for which the measure has an estimate."""
    rows = []
    for (first, second), (term, measure) in itertools.product(GROUPS, FOURFOLD.items()):
        b, d = np.indices((first + 1, second + 1)).reshape(2, -1)
        tables = np.stack([first - b, b, second - d, d], axis=1).reshape(-1, 2, 2)
        found = measure.of(tables, LEVEL, are_cases=True)
        shares = []
        for p, q in itertools.product(RISKS, RISKS):
            chances = stats.binom.pmf(b, first, p) * stats.binom.pmf(d, second, q)
            value = truth(measure, np.array([[1 - p, p], [1 - q, q]]))
            shares.append(
                np.average(covers(found, value), weights=chances * ~np.isnan(found.estimate))
            )
        shares = np.array(shares)
        figures = {"least": shares.min(), "mean": shares.mean(), "most": shares.max()}
        figures |= {"under 93%": (shares < 0.93).mean(), "over 97%": (shares > 0.97).mean()}
        rows.append({"term": term, "groups": f"{first} + {second}", **figures})
    return pd.DataFrame(rows).sort_values("term", kind="stable")


def measures(runs, rng):
    rows = []
    for (name, margins), correlation, n in itertools.product(MARGINS.items(), CORRELATIONS, SIZES):
        shares = population(*margins, correlation)
        tables = rng.multinomial(n, shares.ravel(), runs).reshape(runs, *shares.shape)
        distinct, copies = np.unique(tables, axis=0, return_counts=True)
        row = {"table": name, "correlation": correlation, "n": n}
        square = shares.shape[0] == shares.shape[1]
        for term, measure in (NOMINAL | ORDINAL | (AGREEMENT if square else {})).items():
            found = measure.of(distinct, LEVEL, are_cases=True)
            row[term] = np.average(covers(found, truth(measure, shares)), weights=copies)
        rows.append(row)
    return pd.DataFrame(rows)


def pooled(runs, rng):
    effects = {
        "odds_ratio": ([1, 3], lambda p, ratio: ratio * p / (1 - p + ratio * p)),
        "risk_ratio": ([1, 1.8], lambda p, ratio: ratio * p),
        "risk_difference": ([0, 0.25], lambda p, difference: p + difference),
    }
    rows = []
    for strata, first, second in STRATA:
        row = {"strata": f"{strata} of {first} + {second}"}
        risks = np.linspace(0.15, 0.5, strata)
        for term, (values, raised) in effects.items():
            for value in values:
                b = rng.binomial(first, risks, (runs, strata))
                d = rng.binomial(second, raised(risks, value), (runs, strata))
                tables = np.stack([first - b, b, second - d, d], -1).reshape(runs, strata, 2, 2)
                row[f"{term} {value}"] = covers(POOLED[term](tables, LEVEL), value).mean()
        rows.append(row)
    return pd.DataFrame(rows)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (fourfold, measures, pooled)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--runs", type=int, default=2000)
    arguments = parser.parse_args()
    figures = studies[arguments.study](arguments.runs, np.random.default_rng(0))
    print(figures.to_string(index=False, float_format="{:.3f}".format))
