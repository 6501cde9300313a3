"""Count codes against groups of rows: by bit planes for few groups, by histograms for many."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from mitables.kernels.jit import Array, kernel
from mitables.kernels.vectors import add_lanes

KEYED_ROWS = 2048  # their keys stay in the nearest cache, beside the table


@intrinsic
def _popcount(_context: Any, word: Any) -> Any:
    return word(word), lambda _c, builder, _s, arguments: builder.ctpop(arguments[0])


@kernel
def join_codes(codes: Array, columns: Array, sizes: Array, start: int, keys: Array) -> None:
    """Append the columns' codes, from row `start` on, to `keys` as mixed-radix digits."""
    for column in columns:
        digits, base = codes[column, start : start + keys.size], sizes[column]
        for i in range(keys.size):
            keys[i] = keys[i] * base + digits[i]


@kernel
def count_keys(keys: Array, weights: Array | None, out: Array) -> None:
    for i in range(keys.size):
        out[np.uint64(keys[i])] += 1 if weights is None else weights[i]


@kernel
def count_strata(ids: Array, response: Array, weights: Array | None, out: Array) -> None:
    """Add each row to out[class, stratum]."""
    for i in range(ids.size):
        out[response[i], np.uint64(ids[i])] += 1 if weights is None else weights[i]


@kernel
def group_rows(ids: Array, response: Array, renumbered: Array, strata: int, out: Array) -> int:
    """List the rows whose stratum is kept in `out[0]`, and their class-major groups in `out[1]`.

    `renumbered` is negative for the strata to leave out. Returns the number of rows listed.
    """
    kept = 0
    for i in range(ids.size):
        stratum = renumbered[np.uint64(ids[i])]
        out[0, kept] = i
        out[1, kept] = response[i] * strata + stratum
        kept += stratum >= 0
    return kept


@kernel
def pack_planes(codes: Array, columns: Array, starts: Array, planes: Array) -> None:
    """Set planes `starts[column]` onwards to mark the rows that have code 0, 1, and so on.

    Planes are bytes. Bit k of byte b is row k * width + b, an order that packs in vector
    instructions; only AND and popcount read it, and they need no particular order.
    """
    width = planes.shape[1]
    for column in columns:
        for level in range(starts[column + 1] - starts[column]):
            plane, code = planes[starts[column] + level], np.uint8(level)
            for b in range(width):
                plane[b] = 0
            for k in range(8):
                segment, bit = codes[column, k * width : (k + 1) * width], np.uint8(1 << k)
                for b in range(segment.size):
                    plane[b] |= bit if segment[b] == code else np.uint8(0)


@kernel
def count_planes(
    planes: Array, starts: Array, masks: Array, totals: Array, columns: Array, out: Array
) -> None:
    """Fill out[j, level, group] from planes and group masks. The last level is what remains."""
    last = out.shape[1] - 1
    for j in range(0, columns.size, 2):  # two at a time share the loads of the mask
        k = min(j + 1, columns.size - 1)
        for group in range(masks.shape[0]):
            out[j, last, group] = out[k, last, group] = totals[group]
        for level in range(last):
            first, second = planes[starts[columns[j]] + level], planes[starts[columns[k]] + level]
            for group in range(masks.shape[0]):
                mask, first_count, second_count = masks[group], np.uint64(0), np.uint64(0)
                for w in range(mask.size):
                    first_count += _popcount(first[w] & mask[w])
                    second_count += _popcount(second[w] & mask[w])
                out[j, level, group], out[k, level, group] = first_count, second_count
                out[j, last, group] -= np.int64(first_count)
                out[k, last, group] -= np.int64(second_count) * (k - j)


@kernel
def count_histograms(
    codes: Array, rows: Array, groups: Array, weights: Array | None, columns: Array, out: Array
) -> None:
    """Add the listed rows, with their groups and weights, to out[j, level, group]."""
    for j in range(0, columns.size - 1, 2):  # two at a time share the loads of row and group
        first, second = codes[columns[j]], codes[columns[j + 1]]
        first_counts, second_counts = out[j], out[j + 1]
        for i in range(rows.size):
            row, group, weight = rows[i], groups[i], 1 if weights is None else weights[i]
            first_counts[first[row], group] += weight
            second_counts[second[row], group] += weight
    if columns.size % 2:
        last, counts = codes[columns[-1]], out[-1]
        for i in range(rows.size):
            counts[last[rows[i]], groups[i]] += 1 if weights is None else weights[i]


@kernel
def label_rows(ids: Array, response: Array, renumbered: Array, strata: int, out: Array) -> None:
    """Give each row 1 more than its class-major group, or 0 if its stratum is left out."""
    for i in range(ids.size):
        stratum = renumbered[np.uint64(ids[i])]
        out[i] = (1 + response[i] * strata + stratum) * (stratum >= 0)


@kernel
def count_in_twos(codes: Array, labels: Array, columns: Array, out: Array) -> None:
    """Add every row, by its label from `label_rows`, to out[j, level, group].

    Two columns are the margins of one joint table, so each increment serves both. That table
    must have no more than 2**16 cells.
    """
    _, levels, groups = out.shape
    joint = np.empty(levels * levels * (groups + 1), np.uint32)
    keys = np.empty(KEYED_ROWS, np.uint16)
    for j in range(0, columns.size, 2):
        k = min(j + 1, columns.size - 1)
        for cell in range(joint.size):
            joint[cell] = 0
        for start in range(0, labels.size, KEYED_ROWS):
            own = labels[start : start + KEYED_ROWS]
            first, second = codes[columns[j], start:], codes[columns[k], start:]
            for i in range(own.size):  # a loop of its own, so that it vectorises
                keys[i] = (first[i] * levels + second[i]) * (groups + 1) + own[i]
            for i in range(own.size):
                joint[keys[i]] += np.uint32(1)
        for a in range(levels):
            for b in range(levels):
                counts = joint[(a * levels + b) * (groups + 1) + 1 :]
                for group in range(groups):
                    out[j, a, group] += counts[group]
                    out[k, b, group] += counts[group] * (k - j)


@kernel
def add_by_level(
    codes: Array, slots: Array, first: int, starts: Array, values: Array, sums: Array
) -> None:
    """Add values[group, row] to sums[group, starts[j] + the row's code in column j]."""
    rows = values.shape[1]
    for group in range(len(values)):
        own, out = values[group], sums[group]
        # Four columns at a time, since a level that comes twice running must wait for its own sum.
        whole = slots.size - slots.size % 4
        for j in range(0, whole, 4):
            a, b = codes[slots[j], first:], codes[slots[j + 1], first:]
            c, d = codes[slots[j + 2], first:], codes[slots[j + 3], first:]
            at_a, at_b, at_c, at_d = starts[j], starts[j + 1], starts[j + 2], starts[j + 3]
            for row in range(rows):
                add_lanes(out, at_a + a[row], own, row)
                add_lanes(out, at_b + b[row], own, row)
                add_lanes(out, at_c + c[row], own, row)
                add_lanes(out, at_d + d[row], own, row)
        for j in range(whole, slots.size):
            a, at_a = codes[slots[j], first:], starts[j]
            for row in range(rows):
                add_lanes(out, at_a + a[row], own, row)


@kernel
def look_up(table: Array, codes: Array, out: Array) -> None:
    """out[j, row] = table[j, codes[row]]."""
    for j in range(len(table)):
        values, column = table[j], out[j]
        for row in range(codes.size):
            column[row] = values[codes[row]]
