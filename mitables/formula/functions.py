"""The closed list of functions: their arguments in R's order, and their other spellings."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

MOST_BASIS_COLUMNS = 100
MOST_INTERVALS = 10_000


class Argument(NamedTuple):
    """What an option must be. `read` gives its one spelling, or None if it is something else."""

    expected: str
    read: Callable[[Any], Any]


class Signature(NamedTuple):
    operands: int
    options: Mapping[str, Argument] = {}
    needs: tuple[str, ...] = ()  # the options that must be given


def _is_number(value: Any) -> bool:
    return type(value) is float and math.isfinite(value)


def _whole(least: int, most: int) -> Argument:
    def read(value: Any) -> int | None:
        is_whole = _is_number(value) and value.is_integer()
        return int(value) if is_whole and least <= value <= most else None

    return Argument(f"a whole number from {least} to {most:,}", read)


def _distinct(value: Any) -> tuple[Any, ...] | None:
    values = value if isinstance(value, tuple) else (value,)
    return values if 0 < len(set(values)) == len(values) <= MOST_INTERVALS else None


def _points(value: Any) -> tuple[float, ...] | None:
    values = _distinct(value)
    return tuple(sorted(values)) if values and all(type(v) is float for v in values) else None


def _knots(value: Any) -> tuple[float, ...] | None:
    points = _points(value)
    if points and len(points) < MOST_BASIS_COLUMNS and all(map(_is_number, points)):
        return points
    return None


def _breaks(value: Any) -> int | tuple[float, ...] | None:
    if isinstance(value, tuple) and len(value) > 1:
        return _points(value)
    return _whole(2, MOST_INTERVALS).read(value)


_FLAG = Argument("TRUE or FALSE", lambda v: v if isinstance(v, bool) else None)
_SHIFT = Argument(
    "TRUE, FALSE or a number", lambda v: v if isinstance(v, bool) or _is_number(v) else None
)
_BASE = Argument("a positive number", lambda v: v if _is_number(v) and 0 < v != 1 else None)
_LEVEL = Argument("one level", lambda v: None if isinstance(v, tuple) else v)
_LEVELS = Argument('distinct labels, as c("low", "high")', _distinct)
_BREAKS = Argument("a number of intervals, or distinct points as c(0, 10, Inf)", _breaks)
_KNOTS = Argument("distinct numbers, as c(30, 50)", _knots)
_ENDS = Argument(
    "two numbers, as c(0, 90)", lambda v: k if len(k := _knots(v) or ()) == 2 else None
)
_WIDTH = _whole(1, MOST_BASIS_COLUMNS)

SIGNATURES = {
    **dict.fromkeys(("log2", "log10", "log1p", "exp", "sqrt", "abs", "I", "score"), Signature(1)),
    "log": Signature(1, {"base": _BASE}),
    "pmax": Signature(2),
    "pmin": Signature(2),
    "scale": Signature(1, {"center": _SHIFT, "scale": _SHIFT}),
    "center": Signature(1),
    "standardize": Signature(1),
    "cut": Signature(
        1,
        {
            "breaks": _BREAKS,
            "labels": _LEVELS,
            "include.lowest": _FLAG,
            "right": _FLAG,
            "dig.lab": _whole(1, 17),
            "ordered_result": _FLAG,
        },
        needs=("breaks",),
    ),
    "relevel": Signature(1, {"ref": _LEVEL}, needs=("ref",)),
    "factor": Signature(1, {"levels": _LEVELS, "labels": _LEVELS, "ordered": _FLAG}),
    "ordered": Signature(1, {"levels": _LEVELS, "labels": _LEVELS}),
    "C": Signature(1, {"contrast": _LEVEL, "levels": _LEVELS}),
    "poly": Signature(1, {"degree": _WIDTH, "raw": _FLAG}),
    "ns": Signature(1, {"df": _WIDTH, "knots": _KNOTS, "Boundary.knots": _ENDS}),
    "offset": Signature(1),
    "symm": Signature(2),
    "diag": Signature(2),
}
BASES = ("poly", "ns")  # they give several columns, so nothing can be computed from them
TABLE_FUNCTIONS = ("score", "symm", "diag")
SPELLINGS = {
    **{f"np.{name}": name for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")},
    "np.absolute": "abs",
    "as.factor": "factor",
    "as.ordered": "ordered",
    "splines::ns": "ns",
}
CONSTANTS = {
    **dict.fromkeys(("TRUE", "True", "T"), True),
    **dict.fromkeys(("FALSE", "False", "F"), False),
    **dict.fromkeys(("Inf", "np.inf"), math.inf),
    "pi": math.pi,
}
