"""Every public member that holds a p-value, found by looking at results of every kind."""

import dataclasses
import inspect
import re
import warnings
from contextlib import suppress

import pandas as pd

import mitables as mt
from mitables.results import Result
from mitables.selection.select import METHODS
from tests import gallery

# A method that needs arguments is called if it returns one of these, and then needs an example.
FRAMES = re.compile(r"DataFrame|Effects|Changes")


def examples():
    """A result of each kind, a selection by each method, and the arguments of their methods."""
    titanic = mt.datasets.load("titanic")
    selections = [mt.mi_select("Survived ~ .", titanic, method=name, k=2) for name in METHODS]
    graded = titanic.astype({"Class": pd.CategoricalDtype(["1st", "2nd", "3rd", "Crew"], True)})
    fits = [
        mt.logit("Survived ~ Sex + Age", titanic),
        mt.logit("Survived ~ Sex + Age | Class", titanic),
        mt.ologit("Class ~ Sex + Age", graded),
        mt.loglin("~ Survived * Sex + Age", titanic),
        mt.loglin("Freq ~ Sex + Age + offset(log(years))", titanic.assign(years=2.0)),
    ]
    kinds = set(map(type, fits))
    others = [result for result in gallery.tidy_results().values() if type(result) not in kinds]
    arguments = {
        "add1": ["Sex:Age"],
        "contrasts": ["Sex"],
        "effects": ["Sex"],
        "odds_ratios": ["Survived", "Sex"],
        "rate_ratios": ["Sex"],
        "predict": [titanic],
        "predict_proba": [titanic],
    }
    return [*fits, *selections, *others], arguments


def public_results():
    """Those that functions return. The frames that only methods return count as their members."""
    exported = [getattr(mt, name) for name in mt.__all__]
    kinds = [kind for kind in exported if isinstance(kind, type) and issubclass(kind, Result)]
    return {kind for kind in kinds if not FRAMES.search(kind.__name__)}


def printed_pvalues(results, arguments):
    """Names as a study's `covers` gives them. A selection's are by method, as "Selection[mir]"."""
    functions = (name for name in mt.__all__ if inspect.isfunction(getattr(mt, name)))
    found = {name for name in functions if _returns_frame(getattr(mt, name))}
    for result in results:
        if type(result) not in public_results():
            continue
        owner = type(result).__name__
        if isinstance(result, mt.Selection):
            owner += f"[{result.method}]"
        for name in _public_names(result):
            with suppress(mt.MitablesError):  # the result refuses to give it
                found.update(_pvalues_in(f"{owner}.{name}", _value(result, name, arguments)))
    return found


def _public_names(result):
    names = set(dir(result)) - {"plot", "summary"}
    if isinstance(result, pd.DataFrame):  # its columns are those of tidy()
        names -= {*dir(pd.DataFrame), *result.columns}
    return sorted(name for name in names if not name.startswith("_"))


def _value(result, name, arguments):
    """An attribute, or what a method returns."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", mt.MitablesWarning)
        value = getattr(result, name)
        if not inspect.ismethod(value):
            return value
        parameters = inspect.signature(value).parameters.values()
        if all(each.default is not each.empty for each in parameters):
            return value()
        return value(*arguments[name]) if _returns_frame(value) else None


def _returns_frame(function):
    return bool(FRAMES.search(str(inspect.signature(function).return_annotation)))


def _pvalues_in(path, value):
    if _is_pvalue(path):
        yield path
    for field in filter(_is_pvalue, _fields(value)):
        yield path if field.removeprefix("log_") == "pvalue" else f"{path}.{field}"


def _fields(value):
    if isinstance(value, pd.DataFrame):
        return list(map(str, value.columns)) if len(value) else []
    if dataclasses.is_dataclass(value):
        return [field.name for field in dataclasses.fields(value)]
    return getattr(value, "_fields", ())


def _is_pvalue(name):
    return name.endswith(("pvalue", "pvalues"))
