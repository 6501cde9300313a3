"""The level of χ² at 0.05 on the fewest cases at which the rule allows it.

Run as `python -m tests.benchmarks.simulate_adequacy`.
"""

import numpy as np
from scipy import special

from mitables.inference.adequacy import ExpectedCounts, chi2_is_accurate

DRAWS = 10_000


def independent(*margins):
    shares = np.ones(())
    for margin in margins:
        shares = np.multiply.outer(shares, np.divide(margin, np.sum(margin)))
    return shares


def stratified(strata):
    """Both X and Y depend on the stratum, which is the last axis."""
    xs, ys = np.linspace(0.2, 0.6, strata), np.linspace(0.7, 0.3, strata)
    layers = [independent([x, 1 - x], [y, 1 - y]) for x, y in zip(xs, ys, strict=True)]
    weights = np.linspace(1, 3, strata)
    return np.stack(layers, axis=2) * weights / weights.sum()


PAIR, GIVEN, TWO_WAY = [(0,), (1,)], [(0, 2), (1, 2)], [(0, 1), (0, 2), (1, 2)]
# The shares, the null's margins, the larger model's (None if saturated), and the df.
DESIGNS = {
    "2×2, mild": (independent([2, 3], [1, 2]), PAIR, None, 1),
    "2×2, one rare cell": (independent([1, 19], [1, 9]), PAIR, None, 1),
    "2×2, a rare row": (independent([1, 30], [4, 5]), PAIR, None, 1),
    "2×3": (independent([1, 6], [1, 5, 9]), PAIR, None, 2),
    "3×3, one rare cell": (independent([1, 15, 20], [1, 10, 25]), PAIR, None, 4),
    "4×5": (independent([1, 2, 4, 8], [1, 2, 3, 5, 8]), PAIR, None, 12),
    "6×6, a rare corner": (independent([1, *[30] * 5], [1, *[20] * 5]), PAIR, None, 25),
    "10×12": (independent(range(1, 11), range(2, 14)), PAIR, None, 99),
    "8 groups, a rare event": (independent(range(1, 9), [1, 24]), PAIR, None, 7),
    "2×2 given 30 strata": (stratified(30), GIVEN, None, 30),
    "no three-way term, 2×2×2": (stratified(2), TWO_WAY, None, 1),
    "no three-way term, 3×3×4": (
        independent([1, 2, 5], [1, 3, 4], [1, 1, 2, 4]),
        TWO_WAY,
        None,
        12,
    ),
    "add XY, 5 strata": (stratified(5), GIVEN, TWO_WAY, 1),
    "add XY, 40 strata": (stratified(40), GIVEN, TWO_WAY, 1),
    "add XY, 3×4×10": (independent([1, 3, 6], [1, 2, 3, 6], range(2, 12)), GIVEN, TWO_WAY, 6),
}


def totals(tables, margin):
    others = tuple(axis + 1 for axis in range(tables.ndim - 1) if axis not in margin)
    return tables.sum(axis=others, keepdims=True)


def fit(tables, margins):
    fitted = np.ones(tables.shape)
    wanted = {margin: totals(tables, margin) for margin in margins}
    for _ in range(15 if margins == TWO_WAY else 1):
        for margin in margins:
            fitted *= wanted[margin] / np.maximum(totals(fitted, margin), 1e-300)
    return fitted


def allowed(expected, null, larger, df):
    def counts(margins):
        sums = [totals(expected[None], margin).ravel() for margin in margins]
        return ExpectedCounts.of(np.concatenate(sums))

    if larger is None:
        return chi2_is_accurate(ExpectedCounts.of(expected), df)
    return chi2_is_accurate(counts(set(larger) - set(null)), df, counts(null))


def simulate(rng, n, shares, null, larger, df):
    """Whether χ² rejects each drawn table, and the null's fit to it."""
    tables = rng.multinomial(n, shares.ravel(), DRAWS).reshape(DRAWS, *shares.shape)
    small = fit(tables, null)
    large = fit(tables, larger) if larger else tables
    terms = special.xlogy(tables, large) - special.xlogy(tables, small)
    return 2 * terms.reshape(DRAWS, -1).sum(axis=1) > special.chdtri(df, 0.05), small


def main():
    rng = np.random.default_rng(0)
    print("The level on the fewest cases, then on half as many again among the tables allowed.")
    for name, (shares, null, larger, df) in DESIGNS.items():
        sizes = np.geomspace(10, 1e6, 1_000).astype(int)
        n = next(n for n in sizes if allowed(n * shares, null, larger, df))
        at_boundary, _ = simulate(rng, n, shares, null, larger, df)
        rejected, fits = simulate(rng, n * 3 // 2, shares, null, larger, df)
        used = np.array([allowed(expected, null, larger, df) for expected in fits])
        beyond = f"{rejected[used].mean():8.3f} of {used.sum()}"
        print(f"{name:26}{n:7}{at_boundary.mean():8.3f}{beyond}")


if __name__ == "__main__":
    main()
