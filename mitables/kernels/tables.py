"""The tables that have given margins: all of them, or a random sample, by their Σ n log n."""

import math

import numpy as np

from mitables.kernels.information import n_log_n
from mitables.kernels.jit import Array, kernel

LOG_FACTORIAL = np.concatenate([[0.0], np.cumsum(np.log(np.arange(1, 1 << 12)))])
MOST_LISTED_CELLS = 100_000  # a larger table has too many others with its margins
ROWS_PER_CELL = 6  # with fewer, shuffling rows is quicker than drawing cells
SURVEY = np.dtype(
    [
        ("variance", float),
        ("third", float),  # cumulant
        ("listed", np.int64),  # how many tables there are, or 0 if they were sampled
    ]
)


@kernel
def log_factorial(n: int) -> float:
    return LOG_FACTORIAL[np.uint64(n)] if n < LOG_FACTORIAL.size else math.lgamma(n + 1.0)


@kernel
def next_uniform(state: Array) -> float:
    """SplitMix64: a stream that is cheap to start, so that each stratum can have its own."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = state[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel
def draw_hypergeometric(n: int, r: int, c: int, uniform: float) -> int:
    """Invert the distribution of a cell with margins r and c in n, outwards from its mode."""
    lowest, highest = max(0, r + c - n), min(r, c)
    if lowest == highest:
        return lowest
    below = above = min(max(int((r + 1.0) * (c + 1.0) / (n + 2.0)), lowest), highest)
    margins = log_factorial(r) + log_factorial(n - r) + log_factorial(c) + log_factorial(n - c)
    cells = log_factorial(above) + log_factorial(r - above) + log_factorial(c - above)
    down = up = math.exp(margins - cells - log_factorial(n - r - c + above) - log_factorial(n))
    uniform -= up
    rest = float(n - r - c)
    while uniform > 0 and up + down > 1e-18:
        up *= float(r - above) * (c - above) / ((above + 1) * (rest + above + 1))
        above += 1
        if uniform <= up:
            return above
        down *= below * (rest + below) / (float(r - below + 1) * (c - below + 1))
        below -= 1
        uniform -= up + down
        if uniform <= 0:
            return below
    return (above + below) // 2


@kernel
def sample_tables(rows: Array, columns: Array, state: Array, out: Array) -> None:
    """Add to each entry of `out` the Σ n log n of a random table with these margins."""
    n = rows.sum()
    left = np.empty(columns.size, np.int64)
    if n < ROWS_PER_CELL * rows.size * columns.size:
        _sample_by_shuffling(rows, columns, n, left, state, out)
        return
    for draw in range(out.size):
        for j in range(columns.size):
            left[j] = columns[j]
        remaining, value = n, 0.0
        for total in rows[:-1]:
            pool, wanted = remaining, total
            for j in range(columns.size):
                count = draw_hypergeometric(pool, wanted, left[j], next_uniform(state))
                value += n_log_n(count)
                pool, wanted, left[j] = pool - left[j], wanted - count, left[j] - count
            remaining -= total
        for rest in left:
            value += n_log_n(int(rest))
        out[draw] += value


@kernel
def _sample_by_shuffling(
    rows: Array, columns: Array, n: int, counts: Array, state: Array, out: Array
) -> None:
    labels, position = np.empty(n, np.uint32), 0
    for j in range(columns.size):
        counts[j] = 0
        for _ in range(columns[j]):
            labels[position] = j
            position += 1
    for draw in range(out.size):
        value, start = 0.0, 0
        for total in rows:
            for i in range(start, start + total):
                other = np.uint64(i + int(next_uniform(state) * (n - i)))
                label = labels[other]
                labels[other], labels[i] = labels[i], label
                counts[label] += 1
            for i in range(start, start + total):
                value += n_log_n(counts[labels[i]])
                counts[labels[i]] = 0
            start += total
        out[draw] += value


@kernel
def sample_strata(totals: Array, bounds: Array, copies: Array, states: Array, out: Array) -> None:
    """Add to each entry of `out` the Σ n log n of a random table for every stratum."""
    for k in range(bounds.shape[0]):
        rows, columns = totals[bounds[k, 0] : bounds[k, 1]], totals[bounds[k, 2] : bounds[k, 3]]
        for _ in range(copies[k]):
            sample_tables(rows, columns, states[k : k + 1], out)


@kernel
def enumerate_tables(rows: Array, columns: Array, values: Array, chances: Array) -> int:
    """List each table's Σ n log n and null probability. Returns how many, or 0 if they overflow."""
    width, size = columns.size, (rows.size - 1) * columns.size
    if size > MOST_LISTED_CELLS:
        return 0
    left = np.empty(width + rows.size, np.int64)  # of each column, then of each row
    cells, sums = np.empty(size, np.int64), np.empty((size + 1, 2))
    n, constant = 0, 0.0
    for j in range(left.size):
        left[j] = columns[j] if j < width else rows[j - width]
        n += left[j] if j < width else 0
        constant += log_factorial(left[j])
    sums[0, 0], sums[0, 1] = 0.0, constant - log_factorial(n)
    found, cell, forward = 0, 0, True
    while cell >= 0:
        if cell == size:  # the last row is what remains
            if found == values.size:
                return 0
            value, log_chance = sums[size, 0], sums[size, 1]
            for j in range(width):
                value += n_log_n(left[j])
                log_chance -= log_factorial(left[j])
            values[found], chances[found] = value, math.exp(log_chance)
            found, cell, forward = found + 1, cell - 1, False
            continue
        row, column = width + cell // width, cell % width
        if forward:  # the least that leaves the later columns room for the rest of the row
            step = left[row]
            for j in range(column + 1, width):
                step -= left[j]
            step, cells[cell] = max(step, 0), 0
        else:
            forward = left[row] > 0 and left[column] > 0
            step = 1 if forward else -cells[cell]
        cells[cell] += step
        left[row] -= step
        left[column] -= step
        sums[cell + 1, 0] = sums[cell, 0] + n_log_n(cells[cell])
        sums[cell + 1, 1] = sums[cell, 1] - log_factorial(cells[cell])
        cell += 1 if forward else -1
    return found


@kernel
def survey_strata(
    totals: Array,
    bounds: Array,
    seeds: Array,
    draws: Array,
    listed_values: Array,
    listed_chances: Array,
    out: Array,
) -> None:
    """Give each pair of margins its SURVEY of the null law of Σ n log n.

    Margins are the two slices `bounds[k]` of `totals`. Tables that fit in `listed_values[k]` and
    `listed_chances[k]` are listed there. Otherwise `draws[k]` are sampled.
    """
    state = np.empty(1, np.uint64)
    for k in range(bounds.shape[0]):
        rows, columns = totals[bounds[k, 0] : bounds[k, 1]], totals[bounds[k, 2] : bounds[k, 3]]
        listed = enumerate_tables(rows, columns, listed_values[k], listed_chances[k])
        if listed:
            values, chances = listed_values[k, :listed], listed_chances[k, :listed]
        else:
            values, chances = np.empty(draws[k]), np.empty(draws[k])
            for i in range(values.size):
                values[i], chances[i] = 0.0, 1 / values.size
            state[0] = seeds[k]
            sample_tables(rows, columns, state, values)
        mean = variance = third = 0.0
        for i in range(values.size):
            mean += chances[i] * (values[i] - values[0])
        for i in range(values.size):
            centred = values[i] - values[0] - mean
            variance += chances[i] * centred * centred
            third += chances[i] * centred * centred * centred
        if not listed:  # unbiased, or the errors of many small samples would add up
            m = values.size
            variance, third = variance * m / (m - 1), third * m * m / ((m - 1) * (m - 2))
        out[k]["variance"] = variance
        out[k]["third"] = third
        out[k]["listed"] = listed


@kernel
def lattice_tail(steps: Array, chances: Array, bounds: Array, target: int) -> float:
    """P(a sum ≥ target), where term k takes the whole `steps` in the slice `bounds[k]`."""
    work = np.empty((3, target + 1))
    current, following, beyond = work[0], work[1], work[2]
    current[0], size, tail = 1.0, 1, 0.0
    for k in range(bounds.shape[0]):
        beyond[size], reach = 0.0, 0
        for i in range(size - 1, -1, -1):
            beyond[i] = beyond[i + 1] + current[i]
        for atom in range(bounds[k, 0], bounds[k, 1]):
            reach = max(reach, min(size + steps[atom], target))
        for i in range(reach):
            following[i] = 0.0
        for atom in range(bounds[k, 0], bounds[k, 1]):
            short, chance = min(max(target - steps[atom], 0), size), chances[atom]
            tail += chance * beyond[short]
            shifted = following[min(steps[atom], target) :]
            for i in range(short):
                shifted[i] += chance * current[i]
        current, following, size = following, current, reach
    return tail
