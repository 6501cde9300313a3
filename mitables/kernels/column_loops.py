"""Loops over a design, stored by column or as the nonzero values of each row."""

import numpy as np

from mitables.kernels.jit import Array, inline_kernel, kernel, summing_kernel


@kernel
def only_columns(
    starts: Array, places: Array, values: Array, kept: Array, new_places: Array
) -> tuple[Array, Array, Array]:
    fewer_starts = np.zeros_like(starts)
    fewer_places = np.empty_like(places)
    fewer_values = np.empty_like(values)
    filled = 0
    for row in range(starts.size - 1):
        for a in range(starts[row], starts[row + 1]):
            fewer_places[filled] = new_places[places[a]]
            fewer_values[filled] = values[a]
            filled += kept[places[a]]
        fewer_starts[row + 1] = filled
    return fewer_starts, fewer_places, fewer_values


@kernel
def add_by_cell(
    starts: Array, places: Array, values: Array, weights: Array, cells: Array, sums: Array
) -> None:
    for each in range(len(weights)):
        for row in range(cells.size):
            for a in range(starts[row], starts[row + 1]):
                sums[cells[row], each, places[a]] += values[a] * weights[each, row]


@summing_kernel
def batch_times(by_column: Array, first: int, stop: int, coefficients: Array) -> Array:
    """`times` on a run of rows, as [set, row]. Four columns share each load and store."""
    width = len(by_column)
    linear = np.zeros((len(coefficients), stop - first))
    for j in range(0, width - 3, 4):
        a, b, c, d = _four_columns(by_column, j, first, stop)
        for each in range(len(coefficients)):
            out = linear[each]
            p, q, r, s = coefficients[each, j : j + 4]
            for row in range(len(out)):
                out[row] += p * a[row] + q * b[row] + r * c[row] + s * d[row]
    for j in range(width - width % 4, width):
        a = by_column[j, first:stop]
        for each in range(len(coefficients)):
            out = linear[each]
            p = coefficients[each, j]
            for row in range(len(out)):
                out[row] += p * a[row]
    return linear


@summing_kernel
def add_batch_sums(by_column: Array, first: int, stop: int, residuals: Array, sums: Array) -> None:
    """Add the `sums` of a run of rows, from its residuals [set, row]."""
    for j in range(len(by_column)):
        column = by_column[j, first:stop]
        for each in range(len(residuals)):
            total = 0.0
            for row in range(len(column)):
                total += column[row] * residuals[each, row]
            sums[each, j] += total


@inline_kernel
def _four_columns(x: Array, j: int, first: int, stop: int) -> tuple[Array, Array, Array, Array]:
    return x[j, first:stop], x[j + 1, first:stop], x[j + 2, first:stop], x[j + 3, first:stop]


@kernel
def rooted(by_column: Array, weights: Array, each: int, first: int, stop: int) -> Array:
    """A run of rows [column, row], times the roots of one set of weights."""
    roots = np.empty(stop - first)
    for row in range(len(roots)):
        roots[row] = np.sqrt(weights[first + row, each])
    scaled = np.empty((len(by_column), len(roots)))
    for j in range(len(by_column)):
        column = by_column[j, first:stop]
        for row in range(len(roots)):
            scaled[j, row] = column[row] * roots[row]
    return scaled


@kernel
def pair_products(by_column: Array, first: int, stop: int) -> Array:
    """The products [pair, row] of a run of rows, in the order of `np.tril_indices`."""
    width = len(by_column)
    products = np.empty((width * (width + 1) // 2, stop - first))
    for a in range(width):
        one = by_column[a, first:stop]
        for b in range(a + 1):
            other = by_column[b, first:stop]
            out = products[a * (a + 1) // 2 + b]
            for row in range(len(out)):
                out[row] = one[row] * other[row]
    return products
