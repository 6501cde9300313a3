"""Products with a matrix that is stored as the nonzero values of each row."""

import numpy as np

from mitables.kernels.jit import Array, kernel


@kernel
def compress(matrix: Array, count: int) -> tuple[Array, Array, Array]:
    """Where each row starts, and the column and value of each nonzero.

    Unsigned indices spare the kernels numba's test for negative ones.
    """
    starts = np.zeros(len(matrix) + 1, np.uint64)
    places = np.empty(count + 1, np.uint32)
    values = np.empty(count + 1)
    filled = 0
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            places[filled] = column
            values[filled] = matrix[row, column]
            filled += matrix[row, column] != 0
        starts[row + 1] = filled
    return starts, places, values


@kernel
def times(starts: Array, places: Array, values: Array, coefficients: Array) -> Array:
    linear = np.empty((starts.size - 1, len(coefficients)))
    for each in range(len(coefficients)):
        for row in range(starts.size - 1):
            total = 0.0
            for a in range(starts[row], starts[row + 1]):
                total += values[a] * coefficients[each, places[a]]
            linear[row, each] = total
    return linear


@kernel
def sums(starts: Array, places: Array, values: Array, residuals: Array, width: int) -> Array:
    sums = np.zeros((residuals.shape[1], width))
    for each in range(len(sums)):
        for row in range(starts.size - 1):
            residual = residuals[row, each]
            for a in range(starts[row], starts[row + 1]):
                sums[each, places[a]] += values[a] * residual
    return sums


@kernel
def grams(starts: Array, places: Array, values: Array, weights: Array, width: int) -> Array:
    sets = weights.shape[1]
    grams = np.zeros((width, width, sets))
    if sets == 1:  # an inner loop of one step would cost more than its work
        single = grams.reshape(width, width)
        for row in range(starts.size - 1):
            stop = starts[row + 1]
            for a in range(starts[row], stop):
                first = places[a]
                weighted = values[a] * weights[row, 0]
                for b in range(a, stop):
                    single[first, places[b]] += weighted * values[b]
    else:
        for row in range(starts.size - 1):
            for a in range(starts[row], starts[row + 1]):
                for b in range(a, starts[row + 1]):
                    first, second = places[a], places[b]
                    product = values[a] * values[b]
                    for each in range(sets):
                        grams[first, second, each] += product * weights[row, each]
    for a in range(width):
        for b in range(a):
            for each in range(sets):
                grams[a, b, each] = grams[b, a, each]
    return grams


@kernel
def quadratics(starts: Array, places: Array, values: Array, matrices: Array) -> Array:
    width, _, sets = matrices.shape
    folded = 2 * matrices  # each pair of columns is visited once
    for a in range(width):
        for each in range(sets):
            folded[a, a, each] = matrices[a, a, each]
    forms = np.zeros((starts.size - 1, sets))
    if sets == 1:
        single = folded.reshape(width, width)
        for row in range(starts.size - 1):
            form = 0.0
            for a in range(starts[row], starts[row + 1]):
                first = places[a]
                total = 0.0
                for b in range(a, starts[row + 1]):
                    total += single[first, places[b]] * values[b]
                form += total * values[a]
            forms[row, 0] = form
    else:
        for row in range(starts.size - 1):
            for a in range(starts[row], starts[row + 1]):
                for b in range(a, starts[row + 1]):
                    first, second = places[a], places[b]
                    product = values[a] * values[b]
                    for each in range(sets):
                        forms[row, each] += product * folded[first, second, each]
    return forms
