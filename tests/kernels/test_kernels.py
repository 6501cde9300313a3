"""Each kernel against a naive twin: the definition, sharing no code with it."""

import math
from collections import Counter
from itertools import combinations, pairwise, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from mitables.data.encode import encode
from mitables.data.source import Source
from mitables.inference.tails import chi2_log_tail
from mitables.kernels import counting, cuts, encoding, grid, moments, partial, tables, vectors
from mitables.selection.counting.memory import MemoryCounter
from mitables.selection.problem import information
from mitables.selection.stepwise.boosting import Booster
from mitables.tables.cells import count_cells
from tests.helpers import coded_rows

blocks = arrays(np.int64, (3, 3, 2), elements=st.integers(0, 6), fill=st.nothing())
margins = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=2, max_size=7)


def n_log_n(counts):
    return special.xlogy(counts, counts).sum()


def naive_deviance(table):
    return 2 * (
        n_log_n(table) - n_log_n(table.sum(0)) - n_log_n(table.sum(1)) + n_log_n(table.sum())
    )


def naive_null(pairs):
    """The margins of some (x, y) pairs, and Σ n log n under every permutation of y."""
    x, y = zip(*pairs, strict=True)
    sums = [
        sum(n * math.log(n) for n in Counter(zip(x, order, strict=True)).values())
        for order in set(permutations(y))
    ]
    rows, columns = (np.array(sorted(Counter(side).values())) for side in (x, y))
    return rows, columns, np.array(sums)


@given(coded_rows("abcdefghijklzy", most_rows=150, levels=3), st.booleans(), st.booleans())
def test_scan_matches_naive_counts(rows, weighted, stratified):
    codes = np.ascontiguousarray(rows.to_numpy().T)
    weights = np.arange(len(rows)) % 3 + 1 if weighted else None
    strata = MemoryCounter(codes, np.full(14, 3), weights).stratify(13, [12] * stratified, False)
    z = np.unique(codes[12] * stratified, return_inverse=True)[1]
    expected = np.zeros((12, 3, 3, z.max() + 1), int)
    for j in range(12):
        np.add.at(expected[j], (codes[j], codes[13], z), weights if weighted else 1)
    assert_array_equal(strata.scan(np.arange(12), lambda counts, _: counts), expected)


@pytest.mark.parametrize("n", [1, 63, 64, 65, 1000])
def test_planes_match_naive_counts(rng, n):
    codes = rng.integers(0, 4, (2, n), np.uint8)
    planes, starts = np.empty((7, -(-n // 64)), np.uint64), np.array([0, 3, 7])
    counting.pack_planes(codes, np.arange(2), starts, planes.view(np.uint8))
    out, totals = np.empty((1, 4, 4), np.int64), np.bincount(codes[1], minlength=4)
    counting.count_planes(planes, starts, planes[3:], totals, np.arange(1), out)
    naive = [[np.sum((codes[0] == i) & (codes[1] == j)) for j in range(4)] for i in range(4)]
    assert_array_equal(out[0], naive)


@pytest.mark.parametrize("columns", [2, 5])
@pytest.mark.parametrize("mixed_only", [False, True])
def test_twos_match_naive_counts(rng, monkeypatch, columns, mixed_only):
    monkeypatch.delattr(counting, "count_histograms")
    codes = rng.integers(0, 11, (7, 9001), np.uint8)
    codes[5] %= 3
    codes[5, codes[6] == 4] = 1  # a stratum of one class
    strata = MemoryCounter(codes, np.array([11] * 5 + [3, 11]), None).stratify(5, [6], mixed_only)
    expected = np.zeros((columns, 11, 3, 11), int)
    for j in range(columns):
        np.add.at(expected[j], (codes[j], codes[5], codes[6]), 1)
    found = strata.scan(np.arange(columns), lambda counts, _: counts)
    assert_array_equal(found, np.delete(expected, [4] if mixed_only else [], axis=3))


@pytest.mark.parametrize("last", [1, 62, np.nan])
def test_encoding_sees_a_value_that_only_the_last_row_has(last):
    column = pd.Series([0, 2] * 100 + [last])
    encoded = encode(Source.of(column.to_frame()), [0])
    codes, levels = pd.factorize(column, sort=True, use_na_sentinel=False)
    assert_array_equal(encoded.column(0), codes)
    assert_array_equal(encoded.scales[0].scores, levels)


@given(st.sampled_from([1, 3, 70]).flatmap(lambda width: coded_rows(range(width))))
def test_cells_match_a_dictionary(rows):
    codes, width = np.ascontiguousarray(rows.to_numpy().T), rows.shape[1]
    cells, counts = count_cells(codes, range(width), np.full(width, 4), None)
    found = list(zip(map(tuple, cells.T.tolist()), counts.tolist(), strict=True))
    assert found == sorted(Counter(map(tuple, rows.to_numpy().tolist())).items())


@given(
    arrays(float, (12, 3), elements=st.sampled_from([-3, 0, 1, 2, 59, 60, 400, 0.5, np.nan])),
    st.sampled_from("CF"),
)
def test_encoding_matches_factorize(values, order):
    frame = pd.DataFrame(np.array(values, order=order), copy=False)
    encoded = encode(Source.of(frame), [0, 1, 2])
    for j in frame:
        codes, levels = pd.factorize(frame[j], sort=True)
        assert_array_equal(encoded.column(j), np.where(codes < 0, len(levels), codes))
        assert list(encoded.scales[j].known_levels) == list(levels)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4", "i8", "u8", "f2", "f4"])
def test_encoding_at_the_ends_of_each_type(dtype):
    limits = np.finfo(dtype) if "f" in dtype else np.iinfo(dtype)
    values = np.array([[limits.max, 1], [limits.min, limits.max], [1, limits.min]], dtype)
    assert encode(Source.of(pd.DataFrame(values)), [0, 1]).codes.tolist() == [[2, 0, 1], [1, 2, 0]]


@given(st.lists(st.integers(0, 9), min_size=1), st.sets(st.integers(0, 9)), st.booleans())
def test_intervals_match_searchsorted(values, points, many):
    points = points | set(range(-60 * many, 0))
    values, points = np.array(values, float), np.array(sorted(points), float)
    out = np.empty(values.size, np.uint8)
    encoding.code_intervals(values, points, 99, out)
    assert_array_equal(out, np.searchsorted(points, values))


@given(blocks, st.sampled_from([1, 10_000, 0.5]))
def test_information_matches_its_definition(counts, scale):
    counts = (
        counts + np.eye(3, dtype=int)[0, :, None] * np.eye(3, dtype=int)[0, :, None, None]
    ) * scale
    deviance, df, occupied, cells = information(counts[None], counts.sum(axis=0))[0]
    strata = np.moveaxis(counts, 2, 0)
    assert deviance == pytest.approx(sum(map(naive_deviance, strata)), abs=1e-9 * scale)
    assert df == sum((t.any(0).sum() - 1) * (t.any(1).sum() - 1) for t in strata)
    assert (occupied, cells) == (counts.any(axis=1).sum(), pytest.approx(n_log_n(counts)))


@given(margins)
def test_enumeration_and_mean_match_all_permutations(pairs):
    rows, columns, sums = naive_null(pairs)
    values, chances = np.empty(500), np.empty(500)
    found = tables.enumerate_tables(rows, columns, values, chances)
    for power in range(4):
        assert chances[:found] @ values[:found] ** power == pytest.approx(np.mean(sums**power))
    mean, bounds = np.empty(1), np.array([[0, rows.size, rows.size, rows.size + columns.size]])
    moments.null_means(np.concatenate([rows, columns]), bounds, mean)
    constant = n_log_n(rows.sum()) - n_log_n(rows) - n_log_n(columns)
    assert mean[0] == pytest.approx(2 * (sums.mean() + constant), abs=1e-9)


@pytest.mark.parametrize(
    ("n", "r", "c"), [(10, 3, 4), (500, 9, 250), (400, 120, 110), (9000, 90, 3100)]
)
def test_cell_mean_matches_the_hypergeometric_sum(n, r, c):
    k, expected = np.arange(r + 1), r * c / n
    exact = stats.hypergeom.pmf(k, n, r, c) @ (2 * special.kl_div(k, expected))
    assert moments.cell_moments(n, r, c, moments.EXACT).mean == pytest.approx(exact, abs=2e-4)


@given(st.integers(1, 9), st.integers(1, 19), st.integers(1, 40))
def test_sums_by_level_match_their_twin(width, lanes, rows):
    rng = np.random.default_rng(rows)
    codes, values = rng.integers(0, 3, (width, rows), np.uint8), rng.integers(-9, 9, (lanes, rows))
    batch = MemoryCounter(codes, np.full(width, 3), None).all_rows
    sums = batch.level_sums(np.arange(width), 3 * np.arange(width + 1), values)
    assert sums.tolist() == [values[:, c == i].sum(1).tolist() for c in codes for i in range(3)]


def test_a_tree_finds_an_exact_rule_and_replays_it(rng):
    codes = rng.integers(0, [[256], [5], [7]], (3, 3000)).astype(np.uint8)
    rule = np.where(codes[0] > 99, np.isin(codes[2], [1, 4]), 3.0)
    booster = Booster(codes, np.array([True, True, False]), np.ones(3000))
    predicted = np.empty(3000)
    booster.fit(rule - rule.mean(), [0, 1, 2], [1], lambda values: values).predict(codes, predicted)
    assert np.corrcoef(predicted, rule)[0, 1] > 1 - 1e-9
    assert booster.fit(rng.normal(size=3000), [0, 1, 2], [1], lambda values: values) is None


@pytest.mark.parametrize("scale", [1, 12], ids=["shuffled", "drawn"])
def test_samples_follow_the_enumerated_tables(scale):
    rows, columns = np.array([2, 3, 4]) * scale, np.array([4, 5]) * scale
    values, chances, sample = np.empty(2000), np.zeros(2000), np.zeros(20_000)
    found = tables.enumerate_tables(rows, columns, values, chances)
    tables.sample_tables(rows, columns, np.zeros(1, np.uint64), sample)
    for point in np.quantile(sample, [0.1, 0.5, 0.9, 0.99]) + 1e-9:
        exact = chances[:found][values[:found] < point].sum()
        assert np.mean(sample < point) == pytest.approx(exact, abs=0.012)


@given(
    st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=3), max_size=4), st.integers(1, 20)
)
def test_lattice_tail_matches_convolution(terms, target):
    law = np.ones(1)
    for steps in terms:
        law = np.convolve(law, np.bincount(steps) / len(steps))
    bounds = np.array(list(pairwise(np.cumsum([0, *map(len, terms)]))), int).reshape(-1, 2)
    steps = np.array([step for term in terms for step in term], int)
    chances = np.array([1 / len(term) for term in terms for _ in term])
    assert tables.lattice_tail(steps, chances, bounds, target) == pytest.approx(law[target:].sum())


def partial_scores(counts, scores):
    out, (levels, classes, _) = np.empty(1, partial.PARTIAL), counts.shape
    orders, totals = np.arange(levels)[None], counts.sum(axis=0)
    partial.score_partial(counts[None], totals, orders, np.arange(classes), scores[None], out)
    return out[0]


@given(blocks)
def test_partial_statistic_matches_the_naive_partition(counts):
    squares = []
    for i in range(2):
        for j in range(2):
            sums = np.zeros(4)
            for table in np.moveaxis(counts[i:, j:], 2, 0):
                n, r, c = table.sum(), table[0].sum(), table[:, 0].sum()
                if 0 < r < n and 0 < c < n:
                    k = np.arange(r + 1)
                    chances, centred = stats.hypergeom.pmf(k, n, r, c), k - r * c / n
                    variance, third = chances @ centred**2, chances @ centred**3
                    sums += centred[table[0, 0]], variance, third, third**2 / variance
            if sums[1]:
                squares.append(partial.normal_score(*sums) ** 2)
    found = partial_scores(counts, np.full(3, np.nan))
    assert_allclose(found.item(), [sum(squares), len(squares), 0, 0], atol=1e-6)


def test_trend_agrees_with_mantel_in_large_tables(rng):
    counts = rng.poisson(np.array([[900, 1000], [2000, 2000], [600, 520]])[:, :, None], (3, 2, 2))
    scores, excess, variance = np.array([0, 0.2, 1]), 0, 0
    for table in np.moveaxis(counts, 2, 0):
        n, centred = table.sum(), scores - scores @ table.sum(1) / table.sum()
        excess += centred @ table[:, 0]
        variance += centred**2 @ table.sum(1) * table.sum(0).prod() / n / (n - 1)
    found = partial_scores(counts, scores)
    assert_allclose([found["trend"], found["trend_df"]], [excess**2 / variance, 1], rtol=0.02)


@pytest.mark.parametrize(("mean", "seen"), [(0.05, 3), (0.5, 6), (4, 15), (12, 1)])
def test_normal_score_follows_the_poisson_far_into_the_tail(mean, seen):
    law = stats.poisson(mean)
    mid_p = min(law.sf(seen), law.cdf(seen - 1)) + law.pmf(seen) / 2
    claimed = stats.norm.sf(abs(partial.normal_score(seen - mean, mean, mean, mean)))
    assert 0.5 < claimed / mid_p < 4


@given(arrays(float, (6, 2), elements=st.integers(1, 9), fill=st.nothing()))
def test_best_partitions_match_exhaustive_search(counts):
    cumulative = np.vstack([np.zeros(2), counts.cumsum(axis=0)])
    deviances, previous = np.empty((4, 7)), np.zeros((4, 7), np.int64)
    cuts.best_partitions(cumulative, deviances, previous)
    for number in range(1, 4):
        runs = (np.add.reduceat(counts, [0, *at]) for at in combinations(range(1, 6), number))
        best = max(map(naive_deviance, runs))
        assert deviances[number, -1] - deviances[0, -1] == pytest.approx(best, abs=1e-8)


@given(st.lists(st.integers(1, 9), min_size=2, max_size=12), st.integers(2, 8))
def test_breaks_are_the_nearest_to_each_share(totals, count):
    running, out = np.cumsum(totals).astype(float), np.empty(count, np.int64)
    places, shares = range(len(totals) - 1, 0, -1), running[-1] * np.arange(1, count) / count
    nearest = {min(places, key=lambda b: round(abs(running[b - 1] - s), 9)) for s in shares}
    assert out[: encoding.nearest_breaks(running, count, out)].tolist() == sorted(nearest)


def test_log_tail_survives_underflow():
    assert chi2_log_tail(5000.0, 2) == pytest.approx(-2500)
    assert chi2_log_tail(5000.0, 1) == pytest.approx(math.log(2) + stats.norm.logsf(5000**0.5))
    assert chi2_log_tail(3.0, 0) == 0


@given(st.floats(0, 700))
def test_the_vector_exponential_and_logarithm_are_the_librarys(x):
    assert vectors.exp_of_minus(x) == pytest.approx(np.exp(-x), rel=1e-15, abs=0)
    assert vectors.log_of_one_plus(np.exp(-x)) == pytest.approx(np.log1p(np.exp(-x)), 1e-15, 0)


@given(
    arrays(np.int64, st.tuples(st.integers(2, 3), st.integers(2, 12)), elements=st.integers(0, 9))
)
def test_jump_statistics_are_pearsons(counts):
    found = np.empty(counts.shape[1] - 1)
    grid.jump_statistics(counts, 3, found)
    known = counts[:, :-1]
    for at, statistic in enumerate(found):
        sides = np.array([known[:, :at][:, -3:].sum(axis=1), known[:, at + 1 :][:, :3].sum(axis=1)])
        expected = np.outer(sides.sum(axis=1), sides.sum(axis=0)) / max(sides.sum(), 1)
        pearson = ((sides - expected)[expected > 0] ** 2 / expected[expected > 0]).sum()
        assert statistic == pytest.approx(pearson, abs=1e-9)
