"""`compare`: cross-validate selection methods, with nothing learnt from the rows left out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from mitables.comparison.cases import Cases, Grouping
from mitables.comparison.classifiers import Estimator, logit, resolve_classifier, smote_class
from mitables.comparison.features import check_cells, width_of
from mitables.comparison.fold import BASELINES, METRICS, Fold
from mitables.comparison.result import Comparison
from mitables.data.intervals import BinRules
from mitables.data.source import Freq
from mitables.errors import DataError, MitablesError, check_choice, check_whole
from mitables.kernels.jit import serial_blas
from mitables.models.likelihood import MOST_COEFFICIENTS
from mitables.progress import Progress
from mitables.resampling import deal
from mitables.results import recorded
from mitables.selection.problem import Method, Settings
from mitables.selection.select import METHODS, resolve_method
from mitables.selection.stepwise.method import Stepwise
from mitables.selection.stepwise.thresholds import ERRORS
from mitables.summary import counted
from mitables.tables.table import Data

T = TypeVar("T")
Several: TypeAlias = T | Sequence[T] | Mapping[str, T]  # one, a list, or a dict by label


@recorded
@serial_blas
def compare(
    formula: str,
    data: Data,
    *,
    methods: Several[str | Method] = ("stepwise", "spfs", "mrmr"),
    baselines: Sequence[str] = BASELINES,
    classifier: Several[str | Estimator] = "logit",
    folds: int = 10,
    repeats: int = 1,
    groups: Grouping = None,
    smote: bool = False,
    curve: int = 10,
    binned: bool = True,
    alpha: float = 0.05,
    error: str = "fwer",
    k: int | None = None,
    bins: BinRules = None,
    na: str = "level",
    freq: Freq = None,
    seed: int = 0,
    progress: bool = True,
) -> Comparison:
    """Compare selection methods by stratified cross-validation, all on the same folds.

    Binning, selection, tuning and SMOTE see the training folds only.

    Parameters
    ----------
    formula : str
        As in `mi_select`.
    data : data frame or Table
        Cases or whole counts, in memory.
    methods : str, method object, list or dict
        Methods of `mi_select`: one, a list, or a dict by label.
    baselines : list of str
        Any of `"all"`, `"lasso"` and `"step_aic"`.
    classifier : str, estimator, list or dict
        `"logit"`, `"naive_bayes"`, `"linear_svm"`, `"random_forest"`, `"xgboost"` or a scikit-learn
        estimator; or several.
    folds, repeats : int
        How many folds, and how many times to deal them.
    groups : name, array or False, optional
        A column, or a value for each row. The cases of a group stay in one fold. By default only
        duplicated rows stay together, and with `False` none do.
    smote : bool
        Oversample the classifier's training rows to equal classes.
    curve : int
        How many of each method's first features are scored one by one.
    binned : bool
        Whether the classifier gets the bins of a selected number, and not the number itself.
    alpha, error, k, bins, na
        As in `mi_select`. Only `"stepwise"` takes `error`.
    freq : str or False, optional
        The column of counts.
    seed : int
        For the resampling, and whatever else is random.
    progress : bool
        Show a bar once the call has run for two seconds.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import mitables as mt
    >>> mt.compare("Survived ~ .", mt.datasets.load("titanic"), methods="spfs", baselines=["all"])
    <Comparison for Survived of spfs and all, by 10-fold cross-validation>
    """
    check_whole("folds", folds, least=2)
    check_whole("repeats", repeats)
    check_whole("curve", curve, least=0)
    settings = Settings.of(alpha, k, seed)
    contenders = _with_error(_contenders(methods, baselines), error)
    judges = {name: resolve_classifier(c, seed) for name, c in _labelled(classifier).items()}
    if not (contenders and judges):
        raise MitablesError("There is nothing to compare: give a method and a classifier.")
    if smote:
        smote_class()
    cases = Cases.of(formula, data, groups, bins, na, freq, "compare")
    _check_size(cases, folds, list(contenders.values()), logit in judges.values())

    rng = np.random.default_rng(seed)
    longest = min(curve, len(cases.candidates))
    scores, points, chosen = [], [], {name: Counter[int]() for name in contenders}
    with Progress(progress) as bar:
        bar.start("Cross-validating", repeats * folds * len(contenders))
        for repeat in range(1, repeats + 1):
            dealt = deal(cases.classes, folds, rng, cases.groups)
            for number in range(1, folds + 1):
                fold = Fold(cases, dealt != number - 1, smote, seed)
                for name, method in contenders.items():
                    choice = fold.choose(method, settings, binned)
                    chosen[name].update(choice.columns)
                    sizes = range(0) if method == "all" else range(1, longest + 1)
                    for label, judge in judges.items():
                        key = (name, label, repeat, number)
                        scores.append((*key, len(choice.columns), *fold.score(choice, judge)))
                        points += [(*key, most, *fold.score(choice, judge, most)) for most in sizes]
                    bar.advance(1)

    columns = ["method", "classifier", "repeat", "fold", "features", *METRICS]
    counts = {name: [times[j] for j in cases.candidates] for name, times in chosen.items()}
    return Comparison(
        formula,
        cases.names[0],
        cases.n,
        smote,
        cases.origin,
        cases.description,
        pd.DataFrame(scores, columns=columns),
        pd.DataFrame(points, columns=columns),
        pd.DataFrame(counts, cases.terms) / (repeats * folds),
    )


def _contenders(
    methods: Several[str | Method], baselines: Sequence[str]
) -> dict[str, str | Method]:
    """Each label's method, or the name of its baseline."""
    contenders = _labelled(methods)
    for name in _labelled(baselines or ()).values():
        check_choice("baselines", name, BASELINES)
        if contenders.setdefault(name, name) != name:
            raise MitablesError(f"The label {name!r} is a baseline's. Give that method another.")
    for name, method in contenders.items():
        if isinstance(method, str):
            check_choice("methods", method, [*METHODS, *BASELINES])
        contenders[name] = method if method in BASELINES else resolve_method(method)
    return contenders


def _with_error(contenders: dict[str, str | Method], error: str) -> dict[str, str | Method]:
    check_choice("error", error, ERRORS)
    labels = [label for label, method in contenders.items() if isinstance(method, Stepwise)]
    if error != "fwer" and not labels:
        raise MitablesError(f'error={error!r} needs "stepwise" among the methods.')
    return contenders | {label: resolve_method(contenders[label], error) for label in labels}


def _labelled(given: object) -> dict[str, Any]:
    """One thing, a list or a dict, by label. Objects that share a name are told apart by repr."""
    if isinstance(given, Mapping):
        return {str(label): thing for label, thing in given.items()}
    things = list(given) if isinstance(given, list | tuple) else [given]
    names = [t if isinstance(t, str) else getattr(t, "name", type(t).__name__) for t in things]
    return {
        name if isinstance(thing, str) or names.count(name) == 1 else repr(thing): thing
        for name, thing in zip(names, things, strict=True)
    }


def _check_size(cases: Cases, folds: int, methods: list[str | Method], by_logit: bool) -> None:
    units = cases.n if cases.groups is None else int(cases.groups.max()) + 1
    if units < folds:
        unit = "case" if cases.groups is None else "group"
        raise DataError(f"{counted(units, unit)} cannot fill {folds} folds. Lower folds=.")
    width = width_of(cases.encoded, cases.held + cases.candidates)
    if any(method in BASELINES for method in methods):
        check_cells(cases.n, width, "The baselines use every column: pass baselines=[].")
    coefficients = width * cases.classes.max()
    if coefficients > MOST_COEFFICIENTS and (
        "step_aic" in methods or ("all" in methods and by_logit)
    ):
        raise DataError(
            f'The baselines "all" and "step_aic" would need a logit of {coefficients:,} '
            f'coefficients, and the limit is {MOST_COEFFICIENTS:,}. Pass baselines=["lasso"].'
        )
