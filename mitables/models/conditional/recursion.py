"""The distribution of a stratum's events among its patterns, given how many there are.

Adding a constant to a stratum's log-odds leaves that distribution as it is. So they are shifted
until independent binomials would be expected to have the observed total. The recursion over the
patterns is then in probabilities, which cannot overflow, and the running total stays in a band.
"""

import math

import numpy as np

from mitables.kernels.jit import Array, kernel

# Given its end, a running total has half the standard deviation of the free total, at most. So
# the band is 12 of its own on each side, and the constant covers the long tails of small counts.
BAND_DEVIATIONS = 6
BAND_MARGIN = 30
MOST_HALVINGS = 200


@kernel
def band_width(events: float, trials: float) -> int:
    """How many values of a stratum's running total are followed."""
    variance = min(events, trials - events, trials / 4)
    return int(min(2 * (BAND_DEVIATIONS * math.sqrt(variance) + BAND_MARGIN), events)) + 1


@kernel
def moments(
    linear: Array, counts: Array, starts: Array, columns: Array
) -> tuple[float, Array, Array]:
    """The log-likelihood, each pattern's expected less observed events, and its `crossed` row.

    With d the events less those observed, a pattern's row is the mean of its d times the sum of
    d·x over the patterns before it in the stratum, and half of its own. Columns of no width cost
    nothing.
    """
    excess = np.zeros(linear.size)
    crossed = np.zeros(columns.shape)
    log_likelihood = 0.0
    for stratum in range(starts.size - 1):
        rows = slice(starts[stratum], starts[stratum + 1])
        if counts[rows, 0].sum() > 0 and counts[rows, 1].sum() > 0:
            log_likelihood += _stratum(
                linear[rows], counts[rows], columns[rows], excess[rows], crossed[rows]
            )
    return log_likelihood, excess, crossed


@kernel
def _stratum(linear: Array, counts: Array, columns: Array, excess: Array, crossed: Array) -> float:
    patterns, width = columns.shape
    events = counts[:, 1]
    trials = counts[:, 0] + events
    total = int(events.sum())
    band = band_width(events.sum(), trials.sum())
    log_odds = linear + _shift(linear, trials, total)

    lows = np.zeros(patterns + 1, np.int64)  # where the band starts, before each pattern
    fewest = np.zeros(patterns, np.int64)  # the events that each pattern's first chance is of
    chances = np.zeros((patterns, int(min(trials.max() + 1, 2 * band))))
    expected = log_likelihood = 0.0
    for i in range(patterns):
        log_p = -np.logaddexp(0, -log_odds[i])
        log_q = -np.logaddexp(0, log_odds[i])
        log_likelihood += events[i] * log_p + counts[i, 0] * log_q
        expected += trials[i] * math.exp(log_p)
        lows[i + 1] = max(min(int(expected) - band // 2, total + 1 - band), 0)
        fewest[i] = max(lows[i + 1] - lows[i] - band + 1, 0)
        _binomial(trials[i], fewest[i], log_p, log_q, chances[i])

    # Backwards: the chance of ending at the total, from each running total.
    ending = np.zeros((patterns + 1, band))
    ending[patterns, total - lows[patterns]] = 1
    for i in range(patterns - 1, -1, -1):
        for after in range(band):
            if ending[i + 1, after] > 0:
                top = after + lows[i + 1] - lows[i] - fewest[i]
                for j in range(max(top - band + 1, 0), min(top + 1, chances.shape[1])):
                    ending[i, top - j] += chances[i, j] * ending[i + 1, after]
    chance_of_total = ending[0, 0]

    # Forwards: the chance of each running total in column 0, and then that times its sum of d·x.
    reached = np.zeros((band, width + 1))
    following = np.zeros((band, width + 1))
    reached[0, 0] = 1
    for i in range(patterns):
        following[:] = 0
        for before in range(band):
            if reached[before, 0] == 0:
                continue
            first = before + lows[i] + fewest[i] - lows[i + 1]
            for j in range(max(-first, 0), min(band - first, chances.shape[1])):
                d = fewest[i] + j - events[i]
                share = d * chances[i, j] * ending[i + 1, first + j] / chance_of_total
                excess[i] += share * reached[before, 0]
                following[first + j, 0] += chances[i, j] * reached[before, 0]
                for c in range(width):
                    own = d * columns[i, c] * reached[before, 0]
                    crossed[i, c] += share * (reached[before, c + 1] + own / 2)
                    following[first + j, c + 1] += chances[i, j] * (reached[before, c + 1] + own)
        reached, following = following, reached
    return log_likelihood - math.log(chance_of_total)


@kernel
def _shift(linear: Array, trials: Array, total: int) -> float:
    """One that brings the expected events within a half of the total, by bisection."""
    overall = math.log(total / (trials.sum() - total))
    low = overall - linear.max()
    high = overall - linear.min()
    for _ in range(MOST_HALVINGS):
        shift = (low + high) / 2
        expected = 0.0
        for i in range(linear.size):
            expected += trials[i] / (1 + math.exp(-linear[i] - shift))
        if abs(expected - total) < 0.5:
            break
        if expected > total:
            high = shift
        else:
            low = shift
    return shift


@kernel
def _binomial(trials: float, fewest: int, log_p: float, log_q: float, chances: Array) -> None:
    for j in range(min(chances.size, int(trials) - fewest + 1)):
        events = fewest + j
        log_chance = events * log_p + (trials - events) * log_q
        if 0 < events < trials:
            ways = math.lgamma(trials + 1) - math.lgamma(events + 1)
            log_chance += ways - math.lgamma(trials - events + 1)
        chances[j] = math.exp(log_chance)
