"""From a formula's factors, as they were read, to a design and its values on those rows."""

import numpy as np

from mitables.data.dataset import Dataset
from mitables.data.scale import Scale
from mitables.design.bases import Curve, Line, NaturalSpline, Polynomial
from mitables.design.design import Design, Rows, total_offset
from mitables.design.predictor import Predictor, numbers_of
from mitables.errors import DataError, warn
from mitables.formula.functions import BASES
from mitables.formula.terms import Factor
from mitables.kernels.jit import Array

MOST_NUMBER_LABELS = 10  # a factor with more was probably meant as a number


def learn_design(dataset: Dataset) -> tuple[Design, Rows]:
    """The design of the formula's right side."""
    side, place_of = dataset.formula.right, dataset.query.place_of
    terms = side.terms
    factors = list(dict.fromkeys(factor for term in terms for factor in term))
    factors.sort(key=lambda factor: place_of[factor.columns[0]])
    learnt = [learn_predictor(dataset, factor) for factor in factors]
    places = {factor: p for p, factor in enumerate(factors)}
    intercept = [()] if side.intercept else []
    offsets = [place_of[column] for column in dataset.formula.offsets]
    design = Design(
        tuple(predictor for predictor, _ in learnt),
        (*intercept, *(tuple(places[factor] for factor in term) for term in terms)),
        tuple(map(dataset.variable, offsets)),
    )
    offset = total_offset(design.offsets, [_numbers(dataset, p, "An offset") for p in offsets])
    return design, Rows(dataset.source.length, [values for _, values in learnt], offset)


def learn_predictor(dataset: Dataset, factor: Factor) -> tuple[Predictor, Array]:
    """Numbers are linear unless the factor says otherwise, and all else is levels."""
    place, encoded = dataset.query.place_of[factor.columns[0]], dataset.encoded
    variable, scale = dataset.variable(place), encoded.scales[place]
    label = dataset.formula.labels.get(factor, variable.code)
    if factor.function in BASES:
        numbers, curve = _numbers(dataset, place, label), _learn_curve(dataset, factor, label)
        return Predictor.of_numbers(variable, label, numbers, dataset.weights, curve)
    if not factor.function and (scale is None or scale.numeric):
        numbers = _numbers(dataset, place, label)
        return Predictor.of_numbers(variable, label, numbers, dataset.weights, Line())
    if not factor.function:
        _warn_of_numbers_as_labels(variable.code, scale)
    return Predictor.of_levels(variable, label, encoded.column(place), scale, dataset.weights)


def _numbers(dataset: Dataset, place: int, purpose: str) -> Array:
    numbers = dataset.encoded.numbers(place)
    if numbers is None:
        raise DataError(
            f"{purpose} needs numbers, but {dataset.names[place]!r} holds labels or bins. For an "
            "ordered categorical, use its score()."
        )
    return numbers


def _learn_curve(dataset: Dataset, factor: Factor, label: str) -> Curve:
    """As in R, from every row that has the variable, whether or not it has the others."""
    source = dataset.all_rows
    numbers = numbers_of(label, source.column(factor.columns[0]))
    return learn_curve(factor, label, numbers, source.weights)


def learn_curve(factor: Factor, label: str, numbers: Array, weights: Array | None) -> Curve:
    """The factor's poly() or ns()."""
    options = dict(factor.options)
    weights = np.ones(numbers.size) if weights is None else weights.astype(float)
    known = np.isfinite(numbers) & (weights > 0)
    if not known.any():
        raise DataError(f"{label} has no values to learn from: all are missing.")
    if factor.function == "poly":
        return Polynomial.learn(label, numbers[known], weights[known], **options)
    ends = options.pop("Boundary.knots", None)
    return NaturalSpline.learn(label, numbers[known], weights[known], ends=ends, **options)


def _warn_of_numbers_as_labels(code: str, scale: Scale) -> None:
    if scale.size > MOST_NUMBER_LABELS and scale.labels_are_numbers:
        warn(
            f"{code} holds {scale.size:,} numbers as categories, so each gets a coefficient. For "
            f"one slope write score({code}); to keep the levels, C({code})."
        )
