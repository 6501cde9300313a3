"""A logit's information, as a sum over the pairs of classes.

That of classes a and b is X′WX with the weights trials × p_a × p_b. No weight is found by
subtraction, so none is lost to rounding as a probability nears one.
"""

import numpy as np

from mitables.kernels.jit import Array, kernel

RUN = 64  # patterns, whose pairs stay in the nearest cache


@kernel
def pair_weights(fitted: Array, trials: Array) -> Array:
    """For each pair of classes b < a, in the order of `np.tril_indices`."""
    rows, classes = fitted.shape
    weights = np.empty((rows, classes * (classes - 1) // 2))
    for first in range(0, rows, RUN):
        run = range(np.uint64(first), np.uint64(min(first + RUN, rows)))
        for a in range(1, classes):
            for b in range(a):
                pair = a * (a - 1) // 2 + b
                for row in run:
                    weights[row, pair] = trials[row] * fitted[row, a] * fitted[row, b]
    return weights


@kernel
def assemble(grams: Array, others: int) -> Array:
    """The information, from each pair of classes' X′WX."""
    width = len(grams)
    blocks = np.zeros((others, width, others, width))
    for i in range(width):
        for a in range(others):
            first_pair = a * (a + 1) // 2
            for j in range(width):
                blocks[a, i, a, j] += grams[i, j, first_pair]
            for b in range(a):
                for j in range(width):
                    gram = grams[i, j, first_pair + b + 1]
                    blocks[a, i, a, j] += gram
                    blocks[b, i, b, j] += gram
                    blocks[a, i, b, j] = blocks[b, i, a, j] = -gram
    return blocks.reshape(others * width, others * width)


@kernel
def pair_covariances(covariance: Array, others: int) -> Array:
    """The covariance [column, column, pair] of the difference of two classes' coefficients."""
    width = len(covariance) // others
    blocks = np.ascontiguousarray(covariance).reshape(others, width, others, width)
    pairs = np.empty((width, width, others * (others + 1) // 2))
    for i in range(width):
        for a in range(others):
            first_pair = a * (a + 1) // 2
            for j in range(width):
                pairs[i, j, first_pair] = blocks[a, i, a, j]
            for b in range(a):
                for j in range(width):
                    own = blocks[a, i, a, j] + blocks[b, i, b, j]
                    pairs[i, j, first_pair + b + 1] = own - blocks[a, i, b, j] - blocks[b, i, a, j]
    return pairs


@kernel
def halves_by_class(by_pair: Array, classes: int) -> Array:
    """[pattern, class]: each class takes half of each of its pairs."""
    halves = np.zeros((len(by_pair), classes))
    for first in range(0, len(halves), RUN):
        rows = range(np.uint64(first), np.uint64(min(first + RUN, len(halves))))
        for a in range(1, classes):
            for b in range(a):
                pair = a * (a - 1) // 2 + b
                for row in rows:
                    halves[row, a] += by_pair[row, pair] / 2
                    halves[row, b] += by_pair[row, pair] / 2
    return halves
