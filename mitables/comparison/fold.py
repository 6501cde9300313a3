"""One split of the cases: choose and fit on one side, and score on the other."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mitables.comparison.cases import Cases
from mitables.comparison.classifiers import Classifier, Prediction, logit, oversample
from mitables.comparison.features import Features, block_of
from mitables.comparison.lasso import lasso
from mitables.comparison.step_aic import step_aic
from mitables.data.groups import Groups
from mitables.data.intervals import Intervals
from mitables.kernels.jit import Array
from mitables.models.logit.scoring import area_under_curve
from mitables.selection.problem import Method, Settings

BASELINES = ("all", "lasso", "step_aic")
METRICS = ["accuracy", "balanced_accuracy", "auc"]


class Choice(NamedTuple):
    """The features that a method chose, in order, and how it would have them read."""

    columns: list[int]
    rules: Mapping[Hashable, Intervals | Groups] = {}
    own_logit: Classifier = logit


class Fold:
    def __init__(self, cases: Cases, training: Array, smote: bool, seed: int) -> None:
        cases.check_classes(training)
        self._cases = cases
        self._training = training
        self._smote = smote
        self._seed = seed
        self._seen, self._classes = np.unique(cases.classes[training], return_inverse=True)
        self._blocks: dict[Hashable, Features] = {}
        self._scores: dict[Hashable, list[float]] = {}  # methods often agree on their first few

    def choose(self, method: Method | str, settings: Settings, binned: bool) -> Choice:
        cases, training = self._cases, self._training
        if not isinstance(method, str):
            chosen = cases.select(training, method, settings)
            return Choice(chosen.columns, chosen.rules if binned else {})
        if method == "all":
            return Choice(cases.candidates)
        offered, held = cases.held + cases.candidates, len(cases.held)
        blocks = [self._block(j, None).take(training) for j in offered]
        if method == "step_aic":
            kept = step_aic([_without_baseline(block) for block in blocks], held, self._classes)
            return Choice([offered[b] for b in kept])
        groups = None if cases.groups is None else cases.groups[training]
        kept, fit = lasso([b.values for b in blocks], held, self._classes, groups, self._seed)
        return Choice([offered[b] for b in kept], own_logit=fit)

    def score(self, choice: Choice, classifier: Classifier, most: int | None = None) -> list[float]:
        """The `METRICS` on the rows left out, with the first `most` of the chosen features."""
        classifier = choice.own_logit if classifier is logit else classifier
        # In the data's order, so that the same set scores the same however it was reached.
        columns = self._cases.held + sorted(choice.columns[:most])
        parts = tuple((j, choice.rules.get(self._cases.names[j])) for j in columns)
        if (classifier, parts) not in self._scores:
            prediction = self._predict([self._block(*part) for part in parts], classifier)
            self._scores[classifier, parts] = self._metrics(prediction)
        return self._scores[classifier, parts]

    def _block(self, j: int, rule: Intervals | Groups | None) -> Features:
        if (j, rule) not in self._blocks:
            self._blocks[j, rule] = block_of(self._cases.encoded, j, self._training, rule)
        return self._blocks[j, rule]

    def _predict(self, blocks: Sequence[Features], classifier: Classifier) -> Prediction:
        classes, tested = self._classes, ~self._training
        if not blocks:
            return Prediction.of(np.tile(np.bincount(classes) / classes.size, (tested.sum(), 1)))
        features = Features.joined(blocks)
        training = features.take(self._training)
        if self._smote:
            training, classes = oversample(training, classes, self._seed)
        return classifier(training, classes, features.values[tested])

    def _metrics(self, prediction: Prediction) -> list[float]:
        width, truth = self._cases.classes.max() + 1, self._cases.classes[~self._training]
        right, totals = self._seen[prediction.classes] == truth, np.bincount(truth)
        recalls = np.bincount(truth, right)[totals > 0] / totals[totals > 0]
        if recalls.size < 2:
            return [right.mean(), np.nan, np.nan]
        scores = np.zeros((truth.size, width))
        scores[:, self._seen] = prediction.scores
        return [right.mean(), recalls.mean(), area_under_curve(np.eye(width)[truth], scores)]


def _without_baseline(block: Features) -> Array:
    return np.delete(block.values, np.flatnonzero(block.indicators)[:1], axis=1)
