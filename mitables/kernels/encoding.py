"""Turn columns of numbers into one-byte codes."""

import numpy as np

from mitables.kernels.jit import Array, kernel

SMALL_RANGE = 63  # the values seen are the bits of one word
MISSING_BYTE = 255
TILE = 256
GLANCE = 32  # so many rows usually show every value of a small range
FEW_CUTS = 48

# For each exponent of a single: the decimals of the finest grid that is no finer than the singles
# there, and of the next. A grid's step is a ratio of powers of ten, which are exact up to 10**22.
_DECIMALS = np.floor((150 - np.arange(256))[:, None] * np.log10(2)).astype(int) + np.arange(2)
_POWERS = np.array([*(float(10**power) for power in range(23)), np.nan])
_GRID_UP = _POWERS[_DECIMALS.clip(0, 23)]
_GRID_DOWN = _POWERS[(-_DECIMALS).clip(0, 23)]


@kernel
def gather_columns(values: Array, columns: Array, out: Array) -> None:
    """Copy columns of a row-major matrix into the rows of `out`, a cached tile at a time."""
    for start in range(0, values.shape[0], TILE):
        tile = values[start : start + TILE]
        for j in range(columns.size):
            column, target = columns[j], out[j, start : start + TILE]
            for i in range(tile.shape[0]):
                target[i] = tile[i, column]


@kernel
def code_small_integers(values: Array, codes: Array, targets: Array, found: Array) -> None:
    """Code each row j of `values` by rank, into row `targets[j]` of `codes`.

    It serves whole numbers within a small range, where NaN takes the code after the last. For
    these, `found[targets[j]]` gets the least value, a bit for each value above it, and whether
    any is NaN. Other rows are left alone.
    """
    ranks = np.empty(256, np.uint8)
    for j in range(targets.size):
        column, out = values[j], codes[targets[j]]
        first = 0
        while first < column.size - 1 and column[first] != column[first]:
            first += 1
        low = high = column[first]
        if not abs(float(low)) < 2.0**52 or low != np.int64(low):
            continue
        missing = fractions = False
        for i in range(column.size):
            value = column[i]
            low = value if value < low else low
            high = value if value > high else high
            missing |= value != value
        if not float(high) - float(low) < SMALL_RANGE:
            continue
        for i in range(column.size):
            value = column[i]
            offset = np.int64(value - low) if value == value else SMALL_RANGE
            fractions |= (value == value) & (low + offset != value)
            out[i] = offset
        if fractions:
            continue
        seen = np.int64(missing) << SMALL_RANGE
        possible = seen | ~(-2 << np.int64(high - low))
        for start in range(0, out.size, GLANCE):
            offsets = out[start : start + GLANCE]
            for i in range(offsets.size):
                seen |= np.int64(1) << (offsets[i] & 63)
            if seen == possible:
                break
        if seen & (seen + 1):  # gaps between the values, so that offsets are not yet ranks
            rank = np.int64(0)
            for offset in range(64):
                ranks[offset] = rank
                rank += (seen >> offset) & 1
            for i in range(out.size):
                out[i] = ranks[out[i]]
        found[targets[j], 0] = low
        found[targets[j], 1] = seen & ~(-1 << SMALL_RANGE)
        found[targets[j], 2] = missing


@kernel
def shortest_decimals(singles: Array, out: Array) -> int:
    """Write the shortest decimal that rounds to each single, and count those left as NaN.

    At most one point of the coarse grid rounds to it. If none does, the next grid has one.
    """
    bits, undecided = singles.view(np.uint32), 0
    for i in range(singles.size):
        single = singles[i]
        exponent = (bits[i] >> 23) & 255
        up, down = _GRID_UP[exponent, 0], _GRID_DOWN[exponent, 0]
        coarse = np.rint(single * up / down) * down / up
        up, down = _GRID_UP[exponent, 1], _GRID_DOWN[exponent, 1]
        fine = np.rint(single * up / down) * down / up
        decimal = coarse if np.float32(coarse) == single else fine
        decimal = 0.0 if single == 0 else decimal
        found = (np.float32(decimal) == single) & ((coarse == coarse) | (single == 0))
        out[i] = decimal if found else np.nan
        undecided += (not found) & (single == single)
    return undecided


@kernel
def code_missing_last(codes: Array, rows: Array, levels: int, missing: Array) -> None:
    """In each of these rows of categorical codes, give pandas' -1 the code after the last."""
    for j in range(rows.size):
        column, size, highest = codes[rows[j]], np.uint8(levels), np.uint8(0)
        for i in range(column.size):
            highest = max(highest, column[i])
        missing[j] = highest == MISSING_BYTE
        if missing[j]:
            for i in range(column.size):
                column[i] = min(column[i], size)


@kernel
def code_intervals(values: Array, cuts: Array, missing_code: int, out: Array) -> None:
    """Code each value by its right-closed interval: by counting the cuts below it, if few."""
    if cuts.size <= FEW_CUTS:
        for start in range(0, values.size, TILE):
            tile, codes = values[start : start + TILE], out[start : start + TILE]
            for i in range(tile.size):
                codes[i] = 0 if tile[i] == tile[i] else missing_code
            for cut in cuts:
                for i in range(tile.size):
                    codes[i] += cut < tile[i]
        return
    lows = np.empty(TILE, np.uint64)
    for start in range(0, values.size, TILE):  # a tile's searches go in step, so that none waits
        tile, width = values[start : start + TILE], cuts.size + 1
        lows[:] = 0
        while width > 1:
            half = np.uint64(width >> 1)
            for i in range(tile.size):
                lows[i] += half * np.uint64(cuts[lows[i] + half - np.uint64(1)] < tile[i])
            width -= width >> 1
        for i in range(tile.size):
            out[start + i] = np.int64(lows[i]) if tile[i] == tile[i] else missing_code


@kernel
def nearest_breaks(cumulative: Array, count: int, out: Array) -> int:
    """List the distinct breaks nearest to each of `count` equal shares, and return how many."""
    total, found, above = cumulative[-1], 0, 0
    for share in range(1, count if cumulative.size > 1 else 0):
        wanted = total * share / count
        while above < cumulative.size - 2 and cumulative[above] < wanted:
            above += 1
        below = max(above - 1, 0)
        nearer_below = wanted - cumulative[below] < cumulative[above] - wanted - 1e-12 * total
        place = (below if nearer_below else above) + 1
        if not found or place != out[found - 1]:
            out[found] = place
            found += 1
    return found
