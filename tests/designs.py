"""Simulated studies with a known answer. Each returns a frame and its true features."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit


def frame(features, y):
    names = [f"x{j + 1}" for j in range(features.shape[1])]
    return pd.DataFrame(features, columns=names).assign(y=y)


def first(count):
    return {f"x{j + 1}" for j in range(count)}


def events(rng, log_odds):
    return (rng.random(len(log_odds)) < expit(log_odds)).astype(np.int8)


def classes(rng, log_odds):
    return (log_odds + rng.gumbel(size=log_odds.shape)).argmax(axis=1)


def genotypes(rng, n, m, low=0.25, high=0.5):
    """Allele counts, and the same centred."""
    frequencies = rng.uniform(low, high, m)
    counts = (rng.random((2, n, m)) < frequencies).sum(axis=0, dtype=np.int8)
    return counts, counts - 2 * frequencies


def main_effects(rng, n, m, count, effect):
    counts, centred = genotypes(rng, n, m)
    return frame(counts, events(rng, effect * centred[:, :count].sum(axis=1))), first(count)


def interactions(rng):
    counts, c = genotypes(rng, 2000, 100)
    log_odds = 0.7 * c[:, :3].sum(axis=1) + 1.4 * (c[:, 0] * c[:, 3] + c[:, 1] * c[:, 4])
    return frame(counts, events(rng, log_odds)), first(5)


def unordered(design, rng):
    """The same study with its features as plain categories, so that no trend can help."""
    data, truth = design(rng)
    # Labels that are numbers would be read as a scale.
    words = np.array(["aa", "ab", "bb"])
    return data.drop(columns="y").apply(lambda x: words[x]).assign(y=data["y"]), truth


def rare_alleles(rng, true=0, low=0.01, high=0.05):
    """About 6% events."""
    counts, _ = genotypes(rng, 664, 165, low, high)
    counts[:, :true], centred = genotypes(rng, 664, true)
    log_odds = 1.5 * centred.sum(axis=1) - (2.75 + 0.4 * true)
    return frame(counts, events(rng, log_odds)), first(true)


def numeric_noise(rng, n=500, rate=0.0):
    features = np.hstack([rng.normal(size=(n, 30)), rng.lognormal(size=(n, 20)).round(1)])
    features[:, ::5] = np.where(rng.random((n, 10)) < 0.1, np.nan, features[:, ::5])
    return frame(features, events(rng, np.full(n, rate))), set()


def several_classes(rng, true=0):
    """Five unequal classes, and features of 2 to 10 unequal levels."""
    sizes = 2 + np.arange(40) % 9
    features = np.column_stack([rng.choice(k, 800, p=rng.dirichlet([2] * k)) for k in sizes])
    features[:, :true] = rng.integers(0, 3, (800, true))
    log_odds = np.log([0.45, 0.3, 0.15, 0.07, 0.03]) + np.zeros((800, 1))
    for j in range(true):
        log_odds[:, j] += 1.5 * (features[:, j] == 1)
    return frame(features, classes(rng, log_odds)), first(true)


def correlated(rng, column, r):
    return r * column + np.sqrt(1 - r**2) * rng.normal(size=len(column))


def numeric_proxies(rng, n=2000, r=0.8, shape=lambda x: 1.2 * x):
    """One numeric cause, five proxies of it (one of them binary), and four noise columns."""
    features = rng.normal(size=(n, 10))
    features[:, 1:6] = np.column_stack([correlated(rng, features[:, 0], r) for _ in range(5)])
    features[:, 5] = features[:, 5] > 0.5
    return frame(features, events(rng, shape(features[:, 0]))), first(1)


def proxy_of_a_sum(rng):
    """Two numeric causes, one of which interacts with a binary third, and proxies of them."""
    x = rng.normal(size=(4000, 12))
    x[:, 2] = x[:, 2] > 0
    x[:, 3] = correlated(rng, (x[:, 0] + 0.3 * x[:, 1]) / 1.04, 0.8)
    x[:, 4] = correlated(rng, (x[:, 0] + x[:, 1]) / 1.41, 0.7)
    x[:, 5] = correlated(rng, x[:, 0], 0.8)
    return frame(x, events(rng, x[:, 0] * (0.5 + x[:, 2]) + x[:, 1] + x[:, 2] - 0.5)), first(3)


def genotype_proxies(rng):
    """Three causes, each with three copies that are redrawn in a quarter of the rows."""
    counts, centred = genotypes(rng, 1500, 60)
    for j in range(3, 12):
        counts[:, j] = np.where(rng.random(1500) < 0.25, counts[:, j], counts[:, j % 3])
    return frame(counts, events(rng, 0.8 * centred[:, :3].sum(axis=1))), first(3)


def thresholds(rng):
    """A high threshold, a low one and a band, among 40 numeric columns, with a proxy of each."""
    x = rng.normal(size=(1500, 40))
    x[:, 3:6] = np.column_stack([correlated(rng, x[:, j], 0.7) for j in range(3)])
    log_odds = 2 * (x[:, 0] > 1.2) - 1.5 * (x[:, 1] < -0.8) + 1.5 * (abs(x[:, 2]) < 0.4) - 0.5
    return frame(x, events(rng, log_odds)), first(3)


def numeric_effects(rng):
    x = rng.normal(size=(1000, 40))
    return frame(x, events(rng, 0.6 * x[:, :4].sum(axis=1))), first(4)


FOUR_EFFECTS = partial(main_effects, n=664, m=165, count=4, effect=0.8)
SIX_EFFECTS = partial(main_effects, n=2000, m=100, count=6, effect=0.6)

DESIGNS = {
    "noise, 664 × 165": partial(main_effects, n=664, m=165, count=0, effect=0),
    "noise, as categories": partial(
        unordered, partial(main_effects, n=664, m=165, count=0, effect=0)
    ),
    "noise, numeric": numeric_noise,
    "noise, numeric, 6% events": partial(numeric_noise, rate=-2.75),
    "noise, rare alleles, 6% events": rare_alleles,
    "noise, five classes": several_classes,
    "1 effect, rare alleles, 6% events": partial(rare_alleles, true=1),
    "1 effect, common alleles, 6% events": partial(rare_alleles, true=1, low=0.05, high=0.5),
    "2 effects, five classes": partial(several_classes, true=2),
    "4 main effects, 664 × 165": FOUR_EFFECTS,
    "4 main effects, as categories": partial(unordered, FOUR_EFFECTS),
    "6 main effects, 2,000 × 100": SIX_EFFECTS,
    "6 main effects, as categories": partial(unordered, SIX_EFFECTS),
    "3 main effects and 2 interactions": interactions,
    "the same, as categories": partial(unordered, interactions),
    "4 numeric effects": numeric_effects,
    "numeric proxies, r = 0.8": numeric_proxies,
    "numeric proxies, r = 0.95, 20,000 rows": partial(numeric_proxies, n=20_000, r=0.95),
    "proxies of a threshold, r = 0.95, 20,000 rows": partial(
        numeric_proxies, n=20_000, r=0.95, shape=lambda x: 3 * (x > 0.9) - 1
    ),
    "proxies of a sum": proxy_of_a_sum,
    "genotype proxies": genotype_proxies,
    "numeric thresholds with proxies": thresholds,
}


def null_shares(strata, x_shares, y_shares):
    """Shares [x, y, stratum] under conditional independence. Odd strata reverse x's shares."""
    shares = np.multiply.outer(np.outer(x_shares, y_shares), np.ones(strata))
    shares[:, :, 1::2] = shares[::-1, :, 1::2].copy()
    return shares / shares.sum()


def null_counts(rng, n, *margins):
    shares = null_shares(*margins)
    return rng.multinomial(n, shares.ravel()).reshape(shares.shape)


NULL_TABLES = {
    "2 × 2, 200 rows": (200, 1, [1, 2], [1, 1]),
    "3 × 2, 60 rows": (60, 1, [1, 1, 1], [1, 1]),
    "3 × 2, 300 rows, 9 strata": (300, 9, [1, 2, 1], [1, 1]),
    "3 × 2, 300 rows, 27 strata": (300, 27, [1, 2, 1], [1, 1]),
    "3 × 2, 300 rows, 100 strata": (300, 100, [1, 2, 1], [1, 1]),
    "3 × 3, 9,000 rows, 3,000 strata": (9000, 3000, [1, 2, 3], [1, 1, 1]),
    "2 × 2, 80,000 rows, 2,000 strata": (80_000, 2000, [1, 1], [1, 1]),
    "10 × 10, 200 rows": (200, 1, [1] * 10, [1] * 10),
    "10 × 10, 3,000 rows, 300 strata": (3000, 300, [1] * 10, [1] * 10),
    "10 × 2, 1,000 rows, 10 strata": (1000, 10, [1] * 10, [1, 1]),
    "rare allele, 6% events, 664 rows, 9 strata": (664, 9, [940, 58, 2], [94, 6]),
    "rare levels, 5 × 4, 1,000 rows, 3 strata": (1000, 3, [50, 30, 15, 4, 1], [70, 25, 4, 1]),
    "5% by 5%, 5,000 rows, 1,000 strata": (5000, 1000, [95, 5], [95, 5]),
}


def dependent_predictors(rng):
    """Main effects only, of four features that share most of their alleles with a neighbour."""
    counts, _ = genotypes(rng, 3000, 20, 0.4, 0.4)
    for j in range(1, 4):
        counts[:, j] = np.where(rng.random(3000) < 0.5, counts[:, j - 1], counts[:, j])
    return frame(counts, events(rng, (counts[:, :4] - 0.8) @ [1, -0.8, 0.9, 0.7])), first(4)


def rare_response(rng):
    counts, centred = genotypes(rng, 3000, 20, 0.1, 0.3)
    return frame(counts, events(rng, 1.2 * centred[:, :4].sum(axis=1) - 3.5)), first(4)


def xor(rng, strength=1.0):
    """Two binary features that tell nothing alone, among 300 columns of noise."""
    counts = genotypes(rng, 600, 302)[0]
    counts[:, :2] = rng.integers(0, 2, (600, 2))
    y = events(rng, strength * (2.0 * (counts[:, 0] ^ counts[:, 1]) - 1))
    return frame(counts, y), first(2 if strength else 0)


# Each with the true interactions of its logit.
MODEL_DESIGNS = {
    "3 main effects and 2 interactions": (interactions, [{"x1", "x4"}, {"x2", "x5"}]),
    "4 main effects": (FOUR_EFFECTS, []),
    "6 main effects": (SIX_EFFECTS, []),
    "dependent predictors": (dependent_predictors, []),
    "rare response": (rare_response, []),
}

PAIR_DESIGNS = {
    "XOR among 300": xor,
    "noise, 600 × 302": partial(xor, strength=0),
    "noise, rare alleles, 6% events": rare_alleles,
    "noise, five classes": several_classes,
    "noise, numeric": numeric_noise,
    "4 main effects": FOUR_EFFECTS,
}


def flag_of_a_threshold(rng):
    """A step in a numeric cause, and a flag for the same step that is wrong in 2% of the rows."""
    x = rng.normal(size=(5000, 4))
    x[:, 1] = (x[:, 0] > 1.5) ^ (rng.random(5000) < 0.02)
    return frame(x, rng.random(5000) < np.where(x[:, 0] > 1.5, 0.8, 0.1)), first(1)


def proxy_of_a_product(rng):
    """Two numeric causes that interact, and a noisy copy of their product."""
    x = rng.normal(size=(2000, 6))
    x[:, 2] = x[:, 0] * x[:, 1] + 0.5 * x[:, 2]
    return frame(x, events(rng, x[:, 0] + x[:, 1] + 1.5 * x[:, 0] * x[:, 1])), first(2)


def correlated_numbers(rng):
    x = rng.normal(size=(10_000, 3))
    x[:, 1] = correlated(rng, x[:, 0], 0.7)
    return frame(x, events(rng, 1.5 * (x[:, 0] + x[:, 1]) - 1)), first(2)


DESIGNS |= {
    "a flag of a threshold": flag_of_a_threshold,
    "a proxy of a product": proxy_of_a_product,
}
MODEL_DESIGNS |= {
    "correlated numbers": (correlated_numbers, []),
    "a product of numbers": (proxy_of_a_product, [{"x1", "x2"}]),
}


def many_genotypes(rng, n, m, count, effect):
    counts, centred = genotypes(rng, n, m)
    slopes = effect * rng.choice([-1, 1], count)
    return frame(counts, events(rng, centred[:, :count] @ slopes)), first(count)


def neighbours(rng, n, m, r):
    x = rng.normal(size=(m, n))
    for j in range(1, m):
        x[j] = correlated(rng, x[j - 1], r)
    return x.T


def many_numbers(rng, n, m, count, effect, r=0.5):
    """Neighbouring columns are correlated, and the true ones lie anywhere among them."""
    x, true = neighbours(rng, n, m, r), rng.choice(m, count, replace=False)
    y = events(rng, x[:, true] @ (effect * rng.choice([-1, 1], count)))
    return frame(x, y), {f"x{j + 1}" for j in true}


MANY_FEATURES = {
    "600 × 100 genotypes, 8 true": partial(many_genotypes, n=600, m=100, count=8, effect=1.0),
    "2,000 × 200 genotypes, 20 true": partial(many_genotypes, n=2000, m=200, count=20, effect=0.7),
    "2,000 × 200 numbers, 20 true": partial(many_numbers, n=2000, m=200, count=20, effect=0.5),
    "10,000 × 200 genotypes, 50 true": partial(
        many_genotypes, n=10_000, m=200, count=50, effect=0.35
    ),
}

FDR_DESIGNS = {
    "25 weak of 150 genotypes": partial(many_genotypes, n=1500, m=150, count=25, effect=0.35),
    "25 weak of 150 numbers": partial(many_numbers, n=1500, m=150, count=25, effect=0.25),
    "the same, r = 0.8": partial(many_numbers, n=1500, m=150, count=25, effect=0.35, r=0.8),
    "10 of 30 numbers, 400 rows": partial(many_numbers, n=400, m=30, count=10, effect=0.5),
    "3 of 100 numbers, r = 0.8": partial(many_numbers, n=1000, m=100, count=3, effect=0.6, r=0.8),
    "4 weak of 10 numbers, 200 rows": partial(many_numbers, n=200, m=10, count=4, effect=0.35),
    "noise, 664 × 165": DESIGNS["noise, 664 × 165"],
    "noise, 200 × 5 numbers": partial(many_numbers, n=200, m=5, count=0, effect=0, r=0),
    "noise, 200 × 12 numbers, r = 0.8": partial(
        many_numbers, n=200, m=12, count=0, effect=0, r=0.8
    ),
    "noise, 100 × 30 genotypes": partial(many_genotypes, n=100, m=30, count=0, effect=0),
}


def graded(rng, cut):
    """Five causes of a latent scale among 60 correlated numbers."""
    x = neighbours(rng, 800, 60, 0.5)
    latent = x[:, :50:10] @ [0.4, -0.4, 0.4, -0.4, 0.4]
    return frame(x, cut(rng, latent)), {f"x{j + 1}" for j in range(0, 50, 10)}


DESIGNS |= {
    "an ordered response": partial(
        graded, cut=lambda rng, z: np.digitize(z + rng.logistic(size=z.size), [-2, -0.5, 0.5, 3])
    ),
    "a count response": partial(
        graded, cut=lambda rng, z: rng.negative_binomial(2, 2 / (2 + np.exp(1 + z / 2)))
    ),
    "a continuous response": partial(
        graded, cut=lambda rng, z: np.exp(z + rng.logistic(size=z.size))
    ),
}


def matched(rng, sets=150, size=3, effect=0.8):
    """One case in each set. The sets differ in x1, x2 and x3, and only x1 matters within them."""
    x = rng.normal(size=(sets, size, 12))
    x[:, :, :3] += 2 * rng.normal(size=(sets, 1, 1))
    x[:, :, 3] = correlated(rng, x[:, :, 0].ravel(), 0.7).reshape(sets, size)
    x[:, :, 6:] = x[:, :, 6:] > 0.5
    y = np.eye(size, dtype=np.int8)[classes(rng, effect * x[:, :, 0])].ravel()
    return frame(x.reshape(-1, 12), y).assign(set=np.repeat(range(sets), size)), first(effect != 0)


def repeated(rng, subjects=150, visits=6, effect=0.0, intercept=0.0, weighted=False):
    """Subjects differ in their odds, and half of the columns are constant within a subject."""
    x = rng.normal(size=(subjects, visits, 20))
    x[:, :, :10] = x[:, :1, :10]
    x[:, :, 5:15] = x[:, :, 5:15] > 0.5
    log_odds = intercept + 1.5 * rng.normal(size=(subjects, 1)) + effect * x[:, :, 0]
    data = frame(x.reshape(-1, 20), events(rng, log_odds.ravel()))
    weights = np.repeat(rng.lognormal(0, 0.7 * weighted, subjects), visits)
    return data.assign(subject=np.repeat(range(subjects), visits), w=weights), first(effect != 0)


MATCHED_DESIGNS = {
    "pairs, noise": partial(matched, size=2, effect=0),
    "pairs, one effect": partial(matched, size=2),
    "sets of three, one effect": matched,
    "40 sets of ten, one effect": partial(matched, sets=40, size=10, effect=1.0),
}

SURVEY_DESIGNS = {
    "150 subjects, six visits, noise": repeated,
    "the same, one effect": partial(repeated, effect=0.8),
    "the same, weighted, 10% events": partial(repeated, intercept=-3, weighted=True),
    "30 clusters of 30, noise": partial(repeated, subjects=30, visits=30),
    "the same, weighted": partial(repeated, subjects=30, visits=30, weighted=True),
}
