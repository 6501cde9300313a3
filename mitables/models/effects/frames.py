"""The frames that `contrasts`, `effects` and `predict(level=)` return."""

from collections.abc import Hashable, Sequence
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from mitables.data.source import NOT_WHOLE
from mitables.design.design import Rows
from mitables.effects import Caption, Effects
from mitables.errors import MitablesError, check_probability
from mitables.kernels.jit import Array, serial_blas, spans
from mitables.models.effects.cases import At, Cases, Columns, focuses_of
from mitables.models.effects.estimator import Estimator
from mitables.models.effects.focus import Focus, Spacing, inputs_of
from mitables.models.effects.probabilities import BATCH_VALUES, ProbabilityEstimator
from mitables.summary import in_words

if TYPE_CHECKING:
    from mitables.models.predictive import PredictiveFit
    from mitables.models.regression import RegressionFit

FIGURES = ("odds_ratio", "probability", "std_error", "conf_low", "conf_high", "pvalue")
OWN_COLUMNS = (*FIGURES, "estimable", "event", "against")
LEAST_CURVE_POINTS = 4  # fewer read better as a forest


class _Findings(NamedTuple):
    """What a frame is made of."""

    title: str
    labels: pd.DataFrame
    figures: pd.DataFrame
    level: float
    notes: Sequence[str] = ()
    along: Hashable | None = None  # the column that a curve is drawn along
    keeps_index: bool = False  # of the labels, which are then the user's own rows


@serial_blas
def contrasts(fit: "RegressionFit", focus: Hashable, by: Columns, at: At, level: float) -> Effects:
    check_probability("level", level)
    focuses = focuses_of(fit._sample, focus, by, at, Spacing.PAIR)
    main = focuses[-1]
    if len(main.values) < 2:
        raise MitablesError(
            f"A contrast needs two values of {main.name!r}, and there is only "
            f"{_text(main.values[0])}. Give two or more as at=, with the baseline first."
        )
    crossed = {p for term in fit._design.terms if main.places & set(term) for p in term}
    cases = Cases.of(fit._sample, focuses, _not_set(crossed, focuses))
    choices = _choices(focuses)
    means = np.array([_mean_row(cases, choice) for choice in choices])
    means = means.reshape(-1, len(main.values), fit._design.width)
    differences = (means[:, 1:] - means[:, :1]).reshape(-1, fit._design.width)
    figures = Estimator(fit, level).odds_ratios(differences)
    labels = _labels(focuses, [choice for choice in choices if choice[-1]])
    events = fit.levels[1:] if len(figures) > len(labels) else []
    notes = [note for each in focuses for note in each.notes]
    partners = [name for p in sorted(crossed) for name in inputs_of(fit._design.predictors[p])]
    is_set = {each.name for each in focuses}
    for place in (place for each in focuses for place in each.fixed):
        is_set.update(inputs_of(fit._design.predictors[place]))
    if averaged := [name for name in dict.fromkeys(partners) if name not in is_set]:
        notes.append(
            f"The odds ratio of {main.name} depends on {in_words(averaged)}, so its log is "
            f"averaged over the cases. by={averaged!r} shows how it varies."
        )
    title = f"Odds of {fit._odds_of}, relative to {main.name} = {_text(main.values[0])}"
    labels = _by_event(labels.assign(against=[main.values[0]] * len(labels)), events)
    return _frame(fit, _Findings(title, labels, figures, level, notes, _along(focuses, 1)))


@serial_blas
def effects(fit: "PredictiveFit", focus: Hashable, by: Columns, at: At, level: float) -> Effects:
    check_probability("level", level)
    focuses = focuses_of(fit._sample, focus, by, at, Spacing.GRID)
    varying = _not_set(set(range(len(fit._design.predictors))), focuses)
    cases = Cases.of(fit._sample, focuses, varying)
    choices = _choices(focuses)
    estimator = ProbabilityEstimator(fit, level)
    tables = [estimator.mean_probabilities(cases.set_to(each), cases.shares) for each in choices]
    notes = [note for each in focuses for note in each.notes]
    others = [name for place in varying for name in inputs_of(fit._design.predictors[place])]
    if averaged := dict.fromkeys([*others, *cases.inputs]):
        notes.append(
            f"Each is a mean over all the cases, with {in_words(f.name for f in focuses)} set as "
            f"shown and {in_words(averaged, 6)} as observed."
        )
    figures = pd.concat(tables, ignore_index=True)
    labels = _labels(focuses, choices)
    found = _Findings("Mean probability", labels, figures, level, notes, _along(focuses, 0))
    return _frame(fit, _of_classes(fit, found))


@serial_blas
def predictions(fit: "PredictiveFit", rows: Rows, index: pd.Index | None, level: float) -> Effects:
    check_probability("level", level)
    index = pd.RangeIndex(rows.size) if index is None else index
    labels = pd.DataFrame({"row": index.to_flat_index()}, index)
    figures = ProbabilityEstimator(fit, level).probabilities(rows)
    found = _Findings("Probability", labels, figures, level, keeps_index=True)
    return _frame(fit, _of_classes(fit, found))


def _not_set(places: set[int], focuses: Sequence[Focus]) -> list[int]:
    return sorted(places.difference(*(focus.places for focus in focuses)))


def _choices(focuses: Sequence[Focus]) -> list[tuple[int, ...]]:
    return list(product(*(range(len(focus.values)) for focus in focuses)))


def _mean_row(cases: Cases, choice: Sequence[int]) -> Array:
    design = cases.sample.design
    rows = cases.set_to(choice)
    batches = spans(rows.size, BATCH_VALUES // design.width)
    return np.sum([cases.shares[span] @ design.matrix(rows.take(span)) for span in batches], axis=0)


def _heading(focus: Focus) -> Hashable:
    return f"{focus.name}_" if focus.name in OWN_COLUMNS else focus.name


def _text(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _labels(focuses: Sequence[Focus], choices: Sequence[Sequence[int]]) -> pd.DataFrame:
    columns = zip(focuses, zip(*choices, strict=True), strict=True)
    return pd.DataFrame({_heading(f): [f.values[i] for i in chosen] for f, chosen in columns})


def _along(focuses: Sequence[Focus], baselines: int) -> Hashable | None:
    main = focuses[-1]
    is_curve = main.is_number and len(main.values) - baselines >= LEAST_CURVE_POINTS
    return _heading(main) if is_curve else None


def _by_event(labels: pd.DataFrame, events: Sequence[Hashable]) -> pd.DataFrame:
    if not events:
        return labels
    repeated = labels.take(np.repeat(np.arange(len(labels)), len(events)))
    return repeated.assign(event=list(events) * len(labels))


def _of_classes(fit: "RegressionFit", found: _Findings) -> _Findings:
    """Say which class each probability is of. Of two, only the event is shown."""
    if fit._maximum.infinite.any() and not fit._is_penalised:
        rough = "Under separation a probability has rough limits, or none."
        found = found._replace(notes=[*found.notes, rough])
    if len(fit.levels) > 2:
        title = f"{found.title} of each class of {fit.response}"
        return found._replace(title=title, labels=_by_event(found.labels, fit.levels))
    title = f"{found.title} of {fit.response} = {fit.levels[1]}"
    return found._replace(title=title, figures=found.figures.iloc[1::2])


def _frame(fit: "RegressionFit", found: _Findings) -> Effects:
    labels = found.labels
    figures = found.figures
    notes = list(found.notes)
    frame = pd.concat([part.reset_index(drop=True) for part in (labels, figures)], axis=1)
    if found.keeps_index:
        frame.index = labels.index
    if not figures["estimable"].all():
        notes.append(
            "A row that is not estimable needs a combination of values that the data do not "
            "have, or cannot tell apart from others."
        )
    if fit._sample.origin.is_survey and (figures["estimable"] & figures["std_error"].isna()).any():
        notes.append("A row with no std_error is separated, or rests on single clusters.")
    if fit._is_penalised:
        notes.append("The estimates are by Firth's penalty.")
    if not fit._sample.origin.allows_tests:
        notes.append(f"There are no limits: {NOT_WHOLE}.")
    if fit.after_selection:
        notes.append("The same data chose the terms, so the intervals are optimistic.")
    measure = "odds_ratio" if "odds_ratio" in figures else "probability"
    origin = fit._sample.origin
    names = tuple(name for name in labels if name != "against")  # which the title gives
    caption = Caption(
        found.title, measure, names, found.level, fit.n, origin, tuple(notes), found.along
    )
    return Effects.of(frame, caption)
