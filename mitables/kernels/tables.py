"""The tables that have given margins: all of them, or a random sample, by their Σ n log n."""

import math

import numpy as np

from mitables.kernels.information import n_log_n
from mitables.kernels.jit import Array, kernel

LOG_FACTORIAL = np.concatenate([[0.0], np.cumsum(np.log(np.arange(1, 1 << 12)))])
ROWS_PER_CELL = 6  # with fewer, shuffling rows is quicker than drawing cells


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
    if (rows.size - 1) * (width - 1) >= values.size:  # there are more tables than df
        return 0
    left = np.empty(width + rows.size, np.int64)  # of each column, then of each row
    cells, sums = np.empty(size, np.int64), np.empty((size + 1, 2))
    later = np.empty(size, np.int64)  # what was left of the later columns on reaching each cell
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
            later[cell] = (later[cell - 1] if column else left[row:].sum()) - left[column]
            step = max(left[row] - later[cell], 0)
            cells[cell] = 0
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
def list_margins(totals: Array, bounds: Array, values: Array, chances: Array, out: Array) -> None:
    """Enumerate the tables of each pair of margins, the two slices `bounds[k]` of `totals`."""
    for k in range(bounds.shape[0]):
        rows, columns = totals[bounds[k, 0] : bounds[k, 1]], totals[bounds[k, 2] : bounds[k, 3]]
        out[k] = enumerate_tables(rows, columns, values[k], chances[k])


@kernel
def sample_margins(totals: Array, bounds: Array, states: Array, edges: Array, out: Array) -> None:
    """Add the Σ n log n of tables with the margins `bounds[k]` to `out`, from `edges[k]` on."""
    for k in range(bounds.shape[0]):
        rows, columns = totals[bounds[k, 0] : bounds[k, 1]], totals[bounds[k, 2] : bounds[k, 3]]
        sample_tables(rows, columns, states[k : k + 1], out[edges[k] : edges[k + 1]])


@kernel
def sample_sums(rows: Array, columns: Array, state: Array, out: Array) -> None:
    """Add to each `out[draw]` a random table for every stratum. Margins are [stratum, level]."""
    left = np.empty(columns.shape[1], np.int64)
    for draw in range(out.shape[0]):
        for k in range(rows.shape[0]):
            remaining = 0
            for j in range(left.size):
                left[j] = columns[k, j]
                remaining += left[j]
            for i in range(rows.shape[1]):
                pool, wanted = remaining, rows[k, i]
                remaining -= wanted
                for j in range(left.size):
                    count = draw_hypergeometric(pool, wanted, left[j], next_uniform(state))
                    out[draw, i, j] += count
                    pool -= left[j]
                    wanted -= count
                    left[j] -= count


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
