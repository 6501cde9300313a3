"""The lasso baseline: a multinomial logit with an L1 penalty on standardised columns."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from mitables.comparison.classifiers import Classifier, Prediction
from mitables.comparison.features import Features
from mitables.kernels.jit import Array
from mitables.models.logit.likelihood import log_probabilities
from mitables.resampling import deal

TUNING_FOLDS = 5
SHRINKAGE = 0.75 ** np.arange(25)  # of the least penalty that keeps every column out
PATIENCE = 2
TOLERANCE = 0.01  # of the penalty, in the gradient
MOST_STEPS = 1_000


class Lasso:
    """Fits several weightings of the rows at once. Coefficients are [class, fit, column]."""

    def __init__(self, values: Array, classes: Array, free: int) -> None:
        """The first `free` columns are not penalised, nor is the intercept before them."""
        self._mean, spread = values.mean(axis=0), values.std(axis=0)
        self._spread = np.where(spread > 1e-9, spread, np.inf)
        self.design = self.standardised(values)
        self.targets = np.eye(classes.max() + 1)[classes].T[:, None]
        self._penalised = np.arange(len(self.design)) > free

    def standardised(self, values: Array) -> Array:
        """The design [column, case]."""
        return np.vstack([np.ones(len(values)), ((values - self._mean) / self._spread).T])

    def path(self, penalties: Sequence[float], weights: Array) -> Iterator[Array]:
        """The coefficients at each penalty in turn, for row weights [fit, case] that sum to 1."""
        coefficients, step = np.zeros((len(self.targets), len(weights), len(self.design))), 2.0
        for penalty in penalties:
            coefficients, step = self._descend(coefficients, weights, penalty, 2 * step)
            yield coefficients

    def log_fitted(self, coefficients: Array, design: Array) -> Array:
        linear = coefficients.reshape(-1, len(design)) @ design
        linear = linear.reshape(len(coefficients), -1)
        logs = log_probabilities((linear[1:] - linear[0]).T).T
        return logs.reshape(*coefficients.shape[:2], -1)

    def gradient(self, coefficients: Array, weights: Array) -> Array:
        residuals = (np.exp(self.log_fitted(coefficients, self.design)) - self.targets) * weights
        return (residuals.reshape(-1, weights.shape[1]) @ self.design.T).reshape(coefficients.shape)

    def _descend(
        self, current: Array, weights: Array, penalty: float, step: float
    ) -> tuple[Array, float]:
        """Accelerated proximal gradient, restarted whenever it overshoots."""
        ahead, age = current, 0
        slope = self.gradient(ahead, weights)
        for _ in range(MOST_STEPS):
            moved = ahead - step * slope
            moved = np.sign(moved) * np.maximum(abs(moved) - step * penalty * self._penalised, 0)
            change = moved - ahead
            if step * np.vdot(self.gradient(moved, weights) - slope, change) > np.vdot(
                change, change
            ):
                step /= 2
                continue
            if abs(change).max() < TOLERANCE * penalty * step:
                return moved, step
            age = 0 if np.vdot(change, moved - current) < 0 else age + 1
            current, ahead = moved, moved + age / (age + 3) * (moved - current)
            slope = self.gradient(ahead, weights)
        return current, step


def lasso(
    blocks: Sequence[Array], held: int, classes: Array, groups: Array | None, seed: int
) -> tuple[list[int], Classifier]:
    """The blocks that enter by the best cross-validated deviance, in order; and that penalised fit.

    The first `held` blocks are not penalised.
    """
    owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    free = int((owners < held).sum())
    model = Lasso(np.hstack(blocks), classes, free)
    dealt = deal(classes, TUNING_FOLDS, np.random.default_rng(seed), groups)
    left_out = dealt == np.arange(TUNING_FOLDS + 1)[:, None]  # the last fit leaves nothing out
    weights = ~left_out / np.maximum((~left_out).sum(axis=1, keepdims=True), 1)
    residuals = model.targets[:, 0] - model.targets[:, 0].mean(axis=1, keepdims=True)
    penalties = (max(abs(model.design @ residuals.T).max() / classes.size, 1e-6) * SHRINKAGE) * 1.02
    losses, sizes = [], []
    for coefficients in model.path(penalties.tolist(), weights):
        logs = model.log_fitted(coefficients, model.design)
        losses.append(-(logs * model.targets * left_out).sum())
        sizes.append(np.bincount(owners, abs(coefficients[:, -1, 1:]).sum(axis=0), len(blocks)))
        if len(losses) - np.argmin(losses) > PATIENCE:
            break
    best = int(np.argmin(losses))
    entered = (np.array(sizes) > 0).argmax(axis=0)
    order = np.lexsort((-sizes[best].round(9), entered)).tolist()
    chosen = [b for b in order if b >= held and sizes[best][b] > 0]
    return chosen, partial(_classify, float(penalties[best]), free)


def _classify(
    penalty: float, free: int, training: Features, classes: Array, tested: Array
) -> Prediction:
    model = Lasso(training.values, classes, free)
    (coefficients,) = model.path([penalty], np.full((1, classes.size), 1 / classes.size))
    return Prediction.of(np.exp(model.log_fitted(coefficients, model.standardised(tested)))[:, 0].T)
