"""Studies in which the only candidate, p, is a noisy copy of some function of what is held in.

The response depends on that function and not on p. Each design returns a frame.
"""

from functools import partial

import numpy as np
import pandas as pd

from tests.designs import events


def formula(data):
    return "y ~ p | " + " + ".join(data.columns.drop(["y", "p"]))


def of_numbers(rng, function, n=2000, flipped=None, effect=0.0):
    """A function of up to three of four normal columns, which have slopes of their own too.

    p is the function plus noise, or a flag with some share `flipped`. With an `effect`, it is true.
    """
    a, b, c, d = x = rng.normal(size=(4, n))
    hidden = function(a, b, c).astype(float)
    if flipped is None:
        hidden = (hidden - hidden.mean()) / hidden.std()
        p, log_odds = hidden + 0.7 * rng.normal(size=n), hidden
    else:
        p, log_odds = abs(hidden - (rng.random(n) < flipped)), 2 * (hidden - hidden.mean())
    y = events(rng, log_odds + 0.3 * (a - d) + effect * p)
    return pd.DataFrame(dict(zip("abcd", x, strict=True))).assign(p=p, y=y)


def of_sites(rng, sites, n=5000):
    site, age = rng.integers(0, sites, n), rng.normal(size=n)
    log_odds = rng.normal(size=sites)[site] + age
    p = log_odds + rng.normal(size=n)
    labels = np.char.add("site ", site.astype(str))
    return pd.DataFrame({"site": labels, "age": age, "p": p, "y": events(rng, log_odds)})


def of_slopes(rng, groups, n=4000):
    group, x = rng.integers(0, groups, n), rng.normal(size=n)
    term = rng.normal(size=groups)[group] * x
    labels = np.char.add("group ", group.astype(str))
    p = term + 0.7 * rng.normal(size=n)
    return pd.DataFrame({"group": labels, "x": x, "p": p, "y": events(rng, term)})


def of_a_table(rng, n=3000):
    """Any function at all of three factors, and a p with four unordered levels."""
    codes = rng.integers(0, 3, (3, n))
    hidden = rng.normal(size=(3, 3, 3))[tuple(codes)]
    p = np.array([*"wzxy"])[np.digitize(hidden + rng.normal(size=n), [-1, 0, 1])]
    factors = {name: np.array([*"uvw"])[own] for name, own in zip("abc", codes, strict=True)}
    return pd.DataFrame(factors).assign(p=p, y=events(rng, hidden))


def among_many(rng, n=4000):
    """A product of two among twenty columns that all matter."""
    x = rng.normal(size=(n, 20))
    hidden = x[:, 7] * x[:, 13]
    y = events(rng, 0.3 * x.sum(axis=1) + hidden)
    return pd.DataFrame(x).add_prefix("x").assign(p=hidden + 0.7 * rng.normal(size=n), y=y)


def both_high(a, b, c):
    return (a > 0.2) & (b > 0.2)


def greatest(a, b, c):
    return np.maximum.reduce([a, b, c])


DESIGNS = {
    "64 sites and age": partial(of_sites, sites=64),
    "65 sites and age": partial(of_sites, sites=65),
    "300 sites and age": partial(of_sites, sites=300),
    "slopes in 10 groups": partial(of_slopes, groups=10),
    "slopes in 11 groups": partial(of_slopes, groups=11),
    "slopes in 40 groups": partial(of_slopes, groups=40),
    "both high, 20,000 rows": partial(of_numbers, function=both_high, n=20_000, flipped=0.2),
    "both high, 500 rows": partial(of_numbers, function=both_high, n=500, flipped=0.2),
    "the greatest of three": partial(of_numbers, function=greatest),
    "the greatest of three, 500 rows": partial(of_numbers, function=greatest, n=500),
    "the greatest of three, 80,000 rows": partial(of_numbers, function=greatest, n=80_000),
    "a product": partial(of_numbers, function=lambda a, b, c: a * b),
    "a ratio": partial(of_numbers, function=lambda a, b, c: a / (0.5 + abs(b))),
    "a distance": partial(of_numbers, function=lambda a, b, c: np.hypot(a - 0.5, b)),
    "a gap": partial(of_numbers, function=lambda a, b, c: abs(a - b)),
    "a wave": partial(of_numbers, function=lambda a, b, c: np.sin(4 * a)),
    "an oblique threshold": partial(of_numbers, function=lambda a, b, c: a + b > 1, flipped=0.1),
    "two of three high": partial(
        of_numbers, function=lambda *x: (np.array(x) > 0).sum(axis=0) > 1, flipped=0.1
    ),
    "signs that differ": partial(of_numbers, function=lambda a, b, c: a * b < 0, flipped=0.2),
    "a product of three": partial(of_numbers, function=lambda a, b, c: a * b * c),
    "a table of three factors": of_a_table,
    "a product among twenty": among_many,
}

# The same, where p has a small effect of its own, to show what the guard costs.
TRUE_DESIGNS = {
    "true, beside a sum": partial(of_numbers, function=lambda a, b, c: a + b, effect=0.25),
    "true, beside the greatest": partial(of_numbers, function=greatest, effect=0.25),
    "true, beside both high": partial(of_numbers, function=both_high, flipped=0.2, effect=0.45),
}


def confounded_drug(rng, n=5000):
    z = rng.normal(size=n)
    return pd.DataFrame({"z": z, "drug": events(rng, 1.5 * z), "y": events(rng, 1.5 * z - 1)})
