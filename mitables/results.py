"""What every result shares: the call that made it, and `plot()`."""

import re
from collections.abc import Callable, Mapping
from functools import wraps
from inspect import signature
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from mitables.data.intervals import Intervals
from mitables.errors import MitablesError
from mitables.extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_WRITTEN_VALUES = 100

P = ParamSpec("P")
R = TypeVar("R", bound="Result")


class Record(NamedTuple):
    """How a result was made. `seed` is None if nothing in the call is random."""

    call: str
    seed: int | None = None


class Result:
    """The base of every result, which gives it `plot()`.

    Examples
    --------
    >>> import mitables as mt
    >>> isinstance(mt.xtabs("~ Admit", mt.datasets.load("ucb")), Result)
    True
    """

    __slots__ = ()
    _record: Record | None = None

    def plot(
        self, kind: str | None = None, *, ax: "Axes | None" = None, **options: object
    ) -> "Axes":
        """Draw the result. This needs the `plot` extra.

        Parameters
        ----------
        kind : str, optional
            One of the result's plots, which the manual's page on plots lists.
        ax : matplotlib Axes, optional
            By default, a new figure of a size that suits the labels.
        **options
            Those of the kind, such as `top` or `variables`.

        Returns
        -------
        matplotlib Axes

        Examples
        --------
        >>> import mitables as mt
        >>> mt.xtabs("~ Admit + Gender", mt.datasets.load("ucb")).plot().get_title()
        'Shaded against independence'
        """
        require("matplotlib", "plot", "Plotting")
        from mitables.plots import plot  # the only import that points up

        return plot(self, kind, ax, options)

    def _part(self, part: "R", name: str) -> "R":
        """A result that is this one's attribute, with the call that gives it."""
        if self._record is not None:
            _stamp(part, Record(f"{self._record.call}.{name}", self._record.seed))
        return part


def survey_refusal(what: str) -> MitablesError:
    return MitablesError(
        f"{what} takes its cases as independent, so it cannot honour survey=. These can: xtabs, "
        "mi_test of independence, association, logit, ologit, loglin and the default mi_select."
    )


def recorded(function: Callable[P, R]) -> Callable[P, R]:
    """Note the call on the new result that a public function, or a result's method, returns.

    A function with no `survey` parameter refuses a design here.
    """
    parameters = signature(function).parameters
    names = list(parameters)
    is_method = "self" in parameters
    default_seed = parameters["seed"].default if "seed" in parameters else None

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if "survey" not in parameters and kwargs.pop("survey", None) is not None:
            raise survey_refusal(function.__name__)
        if "weights" in kwargs and "freq" in parameters:
            raise MitablesError(
                f"{function.__name__} has no weights=. Name a column of counts of cases as freq=. "
                "Sampling weights are not counts: they go in survey=mt.Survey(weights=...)."
            )
        result = function(*args, **kwargs)
        seed: Any = kwargs.get("seed", default_seed)
        owner = "mt"
        if is_method:
            owner, seed = args[0]._record or Record(type(args[0]).__name__.lower())  # type: ignore[attr-defined]
        elif "seed" not in parameters:  # as in anova, whose simulations take their fits' seed
            records = (each._record for each in args if isinstance(each, Result))
            seed = next((record.seed for record in records if record), None)
        placed = [as_code(v, names[min(i, len(names) - 1)]) for i, v in enumerate(args)]
        named = [f"{name}={as_code(v, name)}" for name, v in kwargs.items() if name != "progress"]
        arguments = ", ".join(placed[is_method:] + named)
        _stamp(result, Record(f"{owner}.{function.__name__}({arguments})", seed))
        return result

    return call


def _stamp(result: Result, record: Record) -> None:
    object.__setattr__(result, "_record", record)
    for name, part in getattr(result, "__dict__", {}).items():
        if isinstance(part, Result):
            _stamp(part, Record(f"{record.call}.{name}", record.seed))


def as_code(value: object, name: str) -> str:
    """An argument as it could be typed. Data, and whatever else is large, stand as its `name`."""
    if isinstance(value, np.generic | np.ndarray) and value.size <= MOST_WRITTEN_VALUES:
        value = value.tolist()
    if value is None or isinstance(value, str | int | float):
        return repr(value)
    if isinstance(value, Result):
        return value._record.call if value._record else name
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{k!r}: {as_code(v, name)}" for k, v in value.items()) + "}"
    if isinstance(value, Intervals) and value.missing_bin is None:
        return repr(list(value.cuts))
    if isinstance(value, list | tuple | set) and len(value) <= MOST_WRITTEN_VALUES:
        items = [as_code(item, name) for item in value]
        return "[" + ", ".join(sorted(items) if isinstance(value, set) else items) + "]"
    if type(value).__module__.startswith("mitables."):
        return f"mt.{value!r}"
    if isinstance(value, type):
        return value.__name__
    if hasattr(value, "get_params"):  # a scikit-learn estimator
        return re.sub(r" at 0x\w+", "", " ".join(repr(value).split()))
    return name
