"""The classifiers that judge a selection, and SMOTE."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from mitables.comparison.features import Features
from mitables.errors import DataError, MitablesError, check_choice
from mitables.extras import require
from mitables.kernels.jit import Array
from mitables.models.likelihood import MOST_COEFFICIENTS
from mitables.models.logit.estimates import Estimates
from mitables.models.logit.likelihood import log_probabilities
from mitables.models.logit.peaks import first_peak
from mitables.models.maximum import Maximum
from mitables.tables.cells import number_rows

NAMES = ("logit", "naive_bayes", "linear_svm", "random_forest", "xgboost")
SMOTE_NEIGHBORS = 5


class Prediction(NamedTuple):
    classes: Array
    scores: Array  # [case, class]; only their order matters

    @classmethod
    def of(cls, scores: Array) -> "Prediction":
        return cls(scores.round(12).argmax(axis=1), scores)


class Estimator(Protocol):
    """A classifier in scikit-learn's style."""

    def predict(self, X: Array, /) -> Array: ...


# From the training features, their classes 0, 1, ..., and the features to predict for.
Classifier: TypeAlias = Callable[[Features, Array, Array], Prediction]


def resolve_classifier(classifier: str | Estimator, seed: int) -> Classifier:
    if not isinstance(classifier, str):
        if isinstance(classifier, type) or not hasattr(classifier, "predict"):
            raise MitablesError(
                "A classifier is a name or a scikit-learn estimator, such as "
                f"LogisticRegression(), not {classifier!r}."
            )
        return _of_estimator(classifier, seed)
    check_choice("classifier", classifier, NAMES)
    if classifier == "logit":
        return logit
    needs = partial(require, extra="ml", purpose=f"classifier={classifier!r}")
    if classifier == "naive_bayes":
        return partial(_naive_bayes, needs("sklearn.naive_bayes"))
    if classifier == "linear_svm":
        return _of_estimator(needs("sklearn.svm").LinearSVC(), seed)
    if classifier == "random_forest":
        return _of_estimator(needs("sklearn.ensemble").RandomForestClassifier(), seed)
    return _of_estimator(needs("xgboost").XGBClassifier(n_jobs=1), seed)


def logit(training: Features, classes: Array, tested: Array) -> Prediction:
    """Main effects, with Firth's penalty under separation, as in `mitables.logit`."""
    free = training.values.shape[1] * classes.max()
    if free > 2 * MOST_COEFFICIENTS:  # up to half of the indicators are aliased
        raise DataError(
            f"A logit of {free:,} columns is too large. Set k=, pool the levels of the columns "
            "that have the most, or use another classifier."
        )
    is_binary = ((training.values == 0) | (training.values == 1)).all(axis=0)
    codes = training.values.T[is_binary].astype(np.uint8)  # which need no numbering
    keys, rows = number_rows([*codes, *training.values.T[~is_binary]], classes.size)
    counts = np.zeros((rows.size, classes.max() + 1))
    np.add.at(counts, (keys, classes), 1)
    maximum = Maximum.of(np.column_stack([np.ones(rows.size), training.values[rows]]), counts)
    point = first_peak(maximum.point) if maximum.infinite.any() else maximum.point
    coefficients = np.nan_to_num(Estimates(maximum, point).values).T
    return Prediction.of(np.exp(log_probabilities(coefficients[0] + tested @ coefficients[1:])))


def oversample(training: Features, classes: Array, seed: int) -> tuple[Features, Array]:
    """Bring each class up to the largest by SMOTE. A class of one case has nothing to mix."""
    counts = np.bincount(classes)
    smaller = np.flatnonzero((counts > 1) & (counts < counts.max()))
    if not smaller.size:
        return training, classes
    smote = smote_class()(
        sampling_strategy=dict.fromkeys(smaller.tolist(), int(counts.max())),
        k_neighbors=min(SMOTE_NEIGHBORS, int(counts[smaller].min()) - 1),
        random_state=seed,
    )
    values, classes = smote.fit_resample(training.values, classes)
    return Features(values, training.indicators), classes


def smote_class() -> type:
    return require("imblearn.over_sampling", "ml", "smote=True").SMOTE


def _of_estimator(estimator: Estimator, seed: int) -> Classifier:
    clone = require("sklearn.base", "ml", "A scikit-learn classifier").clone
    seeded = clone(estimator)
    unset = [name for name, value in seeded.get_params().items() if value is None]
    seeded.set_params(**{name: seed for name in unset if name.endswith("random_state")})
    # A score is needed for each class, not for each pair. It changes no prediction.
    shapes = [name for name in seeded.get_params() if name.endswith("decision_function_shape")]
    seeded.set_params(**dict.fromkeys(shapes, "ovr"))

    def classify(training: Features, classes: Array, tested: Array) -> Prediction:
        fitted = clone(seeded).fit(training.values, classes)
        predicted = np.asarray(fitted.predict(tested), np.int64)
        if hasattr(fitted, "predict_proba"):
            return Prediction(predicted, fitted.predict_proba(tested).astype(float))
        if not hasattr(fitted, "decision_function"):
            return Prediction(predicted, np.eye(classes.max() + 1)[predicted])
        scores = fitted.decision_function(tested)
        return Prediction(predicted, np.array([-scores, scores]).T if scores.ndim == 1 else scores)

    return classify


def _naive_bayes(
    module: ModuleType, training: Features, classes: Array, tested: Array
) -> Prediction:
    """Levels are counted and numbers are normal. A normal law suits an indicator very badly."""
    log_prior = np.log(np.bincount(classes) / classes.size)
    log_joint = np.tile(log_prior, (len(tested), 1))
    numbers = ~training.indicators & (np.ptp(training.values, axis=0) > 0)
    for model, columns in (
        (module.MultinomialNB, training.indicators),
        (module.GaussianNB, numbers),
    ):
        if columns.any():
            fitted = model().fit(training.values[:, columns], classes)
            log_joint += fitted.predict_joint_log_proba(tested[:, columns]) - log_prior
    return Prediction.of(np.exp(log_probabilities(log_joint[:, 1:] - log_joint[:, :1])))
