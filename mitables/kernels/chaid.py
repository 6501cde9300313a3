"""Kass's merging and splitting of one predictor's categories."""

import math

import numpy as np

from mitables.kernels.jit import Array, kernel

MOST_NOMINAL_SPLIT = 12  # a larger group has too many dichotomies to try


@kernel
def _log_pvalue(first: Array, second: Array) -> float:
    """Pearson's test that two rows of class counts agree."""
    first_n, second_n, statistic, df = 0.0, 0.0, 0.0, -1
    for c in range(first.size):
        first_n += first[c]
        second_n += second[c]
    for c in range(first.size):
        if first[c] + second[c] > 0:
            statistic += (first[c] * second_n - second[c] * first_n) ** 2 / (first[c] + second[c])
            df += 1
    if df < 1 or statistic == 0:
        return 0.0
    half = statistic / (2 * first_n * second_n)
    if half > 600:  # the tail underflows, and only its order matters
        return -half
    tail, shape = (math.erfc(math.sqrt(half)), 0.5) if df % 2 else (0.0, 0.0)
    while shape < df / 2:
        tail += math.exp(shape * math.log(half) - half - math.lgamma(shape + 1))
        shape += 1
    return math.log(tail)


@kernel
def _split(counts: Array, groups: Array, group: int, ordered: int, log_alpha: float) -> None:
    """Split a group of three or more at its most significant dichotomy, if that is significant."""
    members, size, in_order = np.empty(groups.size, np.int64), 0, 0
    for i in range(groups.size):
        if groups[i] == group:
            members[size] = i
            size += 1
            in_order += i < ordered
    if size < 3 or (not ordered and size > MOST_NOMINAL_SPLIT):
        return
    sides, moved = np.empty((2, counts.shape[1])), np.empty((2, size), np.bool_)
    least = log_alpha
    for choice in range(1, 1 << (size - 1) if not ordered else 2 * in_order + 1):
        for c in range(counts.shape[1]):
            sides[0, c] = sides[1, c] = 0.0
        for m in range(size):
            if not ordered:
                moved[0, m] = m > 0 and (choice >> (m - 1)) & 1 == 1
            else:  # a cut after (choice + 1) // 2 members, with the floating one on either side
                moved[0, m] = m >= (choice + 1) // 2 if m < in_order else choice % 2 == 1
            for c in range(counts.shape[1]):
                sides[1 if moved[0, m] else 0, c] += counts[members[m], c]
        log_pvalue = _log_pvalue(sides[0], sides[1])
        if log_pvalue < least:
            least = log_pvalue
            for m in range(size):
                moved[1, m] = moved[0, m]
    name = -1
    for m in range(size):
        if least < log_alpha and moved[1, m]:
            name = members[m] if name < 0 else name
            groups[members[m]] = name


@kernel
def _forget(log_pvalues: Array, group: int) -> None:
    for other in range(len(log_pvalues)):
        log_pvalues[group, other] = log_pvalues[other, group] = np.nan


@kernel
def merge_categories(counts: Array, ordered: int, alpha: float, groups: Array) -> None:
    """Name in `groups` the first category of each category's group.

    `counts` is [category, class]. The first `ordered` categories lie on a scale, and one more may
    follow that floats; with none ordered, any may merge.
    """
    size, sums = groups.size, np.empty(counts.shape)
    before, log_pvalues = np.empty(size, np.int64), np.empty((size, size))
    for i in range(size):
        groups[i] = before[i] = i
        _forget(log_pvalues, i)
    for merges in range(4 * size):
        for i in range(size):
            for c in range(counts.shape[1]):
                sums[i, c] = 0.0
                sums[groups[i], c] += counts[i, c]
            if groups[i] != before[i]:
                _forget(log_pvalues, groups[i])
                _forget(log_pvalues, before[i])
                before[i] = groups[i]
        first, second, greatest = -1, -1, math.log(alpha)
        for b in range(size):
            for a in range(b if groups[b] == b else 0):
                if groups[a] == a and (b >= ordered or groups[b - 1] == a):
                    if math.isnan(log_pvalues[b, a]):
                        log_pvalues[b, a] = _log_pvalue(sums[a], sums[b])
                    if log_pvalues[b, a] > greatest + 1e-12:
                        first, second, greatest = a, b, log_pvalues[b, a]
        if first < 0:
            return
        for i in range(size):
            groups[i] = first if groups[i] == second else groups[i]
        if merges < 2 * size:  # splitting could undo merges for ever
            _split(counts, groups, first, ordered, math.log(alpha))


@kernel
def merge_columns(counts: Array, ordered: Array, sizes: Array, alpha: float, groups: Array) -> None:
    """`merge_categories` for each column, which has `sizes` of them."""
    for j in range(len(counts)):
        merge_categories(counts[j, : sizes[j]], ordered[j], alpha, groups[j, : sizes[j]])
