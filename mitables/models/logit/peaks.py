"""The search for the highest peak of Firth's penalised likelihood.

Under separation the estimates are held back from infinity by a few empty cells, those with most
leverage. Each choice of such cells can make a peak, so there may be very many, and no search is
sure of the highest. This one works harder once it has seen two. It does not depend on how the
terms are coded.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from mitables.kernels.jit import Array, serial_blas
from mitables.models.likelihood import Point
from mitables.models.logit.firth import FirthLikelihood, FirthPoint
from mitables.models.newton import ConvergenceError, Metric, climb, maximise
from mitables.progress import Progress

# Plain fits to counts with these shares of the average leverage added are starts near the data,
# and further towards infinity.
STARTS = (1, 0.1, 0.01)
# The shares of the log-odds at which leverages are taken in turn. At first every cell has some.
ANNEALING = np.linspace(0, 1, 25)
STRIDES = (2, 5, 12)  # of an excursion, in standard errors
DEEPEST_VALLEY = 2.0  # that an excursion crosses: about the fall at a 95% limit
DEEPEST_LANDING = 30.0  # of a stride; 200 finds peaks that are no higher
MOST_EXCURSIONS = 12
MOST_IN_VAIN = 6  # excursions in a row: both ways along three axes
ROUGH = 0.03  # the gain left to a climb that is only on the way
FINE = 1e-6  # the same, where heights are compared
SAME_HEIGHT = 1e-4
MOST_RETREATS = 20


@serial_blas
def firth_maximum(plain: Point, is_separated: bool) -> Point:
    """The penalised fit, given the unpenalised one."""
    of = plain.likelihood
    likelihood = FirthLikelihood(of.columns, of.counts, of.offset)
    if not is_separated:
        return maximise(_within_reach(likelihood, plain.coefficients))
    with Progress(enabled=True) as progress:
        progress.start("Firth's penalty", len(STARTS) + MOST_EXCURSIONS)
        peaks = list(_from_smoothed_counts(likelihood, progress))
        with suppress(ConvergenceError):
            peaks.append(_peak_from(likelihood, _annealed(likelihood)))
        if not peaks:
            raise ConvergenceError
        best = _highest(peaks)
        if best.value - min(peak.value for peak in peaks) > SAME_HEIGHT:
            best = _after_excursions(best, progress)
    return maximise(best, 1e-16)


def first_peak(plain: Point) -> Point:
    """The peak nearest to the data. For the many fits of a cross-validation."""
    of = plain.likelihood
    likelihood = FirthLikelihood(of.columns, of.counts, of.offset)
    peak = next(_from_smoothed_counts(likelihood, Progress(enabled=False)), None)
    return peak or firth_maximum(plain, is_separated=True)


def _highest(peaks: list[FirthPoint]) -> FirthPoint:
    """Of peaks that tie, the first."""
    top = max(peak.value for peak in peaks)
    return next(peak for peak in peaks if peak.value >= top - SAME_HEIGHT)


def _from_smoothed_counts(likelihood: FirthLikelihood, progress: Progress) -> Iterator[FirthPoint]:
    average = likelihood.columns.width / (2 * len(likelihood.counts))
    coefficients = likelihood.start()
    for share in STARTS:
        with suppress(ConvergenceError):
            smoothed = likelihood.augmented(share * average)
            coefficients = maximise(smoothed.at(coefficients), 1e-3).coefficients
            yield _peak_from(likelihood, coefficients)
        progress.advance(1)


def _annealed(likelihood: FirthLikelihood) -> Array:
    """A start at which the leverage has gathered slowly, so that no cell took it by chance."""
    coefficients = likelihood.start()
    for share in ANNEALING:
        added = _within_reach(likelihood, share * coefficients).added
        smoothed = likelihood.augmented(np.maximum(added, 0))
        coefficients = maximise(smoothed.at(coefficients), ROUGH).coefficients
    return coefficients


def _after_excursions(best: FirthPoint, progress: Progress) -> FirthPoint:
    """Other peaks lie along the axes that the data hold least, where profiles would meet them."""
    from scipy.linalg import eigh

    spread = best.likelihood.spread
    last_gain = -1
    for excursion in range(MOST_EXCURSIONS):
        rank, is_inward = divmod(excursion, 2)
        if excursion - last_gain > MOST_IN_VAIN or rank == len(spread):
            break
        axis = eigh(best.information, spread, subset_by_index=[rank, rank])[1][:, 0]
        contrast = spread @ axis
        if (contrast @ best.coefficients > 0) == is_inward:
            contrast = -contrast
        with suppress(ConvergenceError):
            peak = _peak_along(best, contrast)
            if peak.value > best.value + SAME_HEIGHT:
                best = peak
                last_gain = excursion
        progress.advance(1)
    return best


def _peak_along(best: FirthPoint, contrast: Array) -> FirthPoint:
    """Follow the ridge on which a contrast rises, and then let go of it."""
    metric = Metric(best, contrast)
    error = np.sqrt(contrast @ metric.factor.solve(contrast))
    point = best
    for stride in np.diff(STRIDES, prepend=0):
        start = _leap(point, stride * error * metric.tangent)
        if not np.isfinite(start.value):
            break
        point = climb(start, metric, ROUGH).point
        if point.value < best.value - DEEPEST_VALLEY:
            break
    return climb(point, Metric(point), SAME_HEIGHT).point


def _leap(point: FirthPoint, move: Array) -> FirthPoint:
    """As much of a move as stays near the ridge. From far below it, the climb is long and dear."""
    for _ in range(MOST_RETREATS):
        landing = point.likelihood.at(point.coefficients + move)
        if landing.log_likelihood > point.log_likelihood - DEEPEST_LANDING:
            break
        move = move / 2
    return landing


def _peak_from(likelihood: FirthLikelihood, coefficients: Array) -> FirthPoint:
    return maximise(_within_reach(likelihood, coefficients), FINE)


def _within_reach(likelihood: FirthLikelihood, coefficients: Array) -> FirthPoint:
    """Retreat from log-odds so large that the information underflows."""
    for _ in range(MOST_RETREATS):
        point = likelihood.at(coefficients)
        if np.isfinite(point.value):
            return point
        coefficients = coefficients / 2
    raise ConvergenceError
