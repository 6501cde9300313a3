"""The package's errors and its warning."""

import os
import warnings
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from inspect import currentframe
from numbers import Integral, Real

MOST_LISTED = 8


class MitablesError(ValueError):
    """The root of every error that the package raises. It is a `ValueError`.

    Examples
    --------
    >>> import mitables as mt
    >>> try:
    ...     mt.datasets.load("titanik")
    ... except mt.MitablesError as error:
    ...     print(str(error).splitlines()[0])
    name='titanik' is not known. Did you mean 'titanic'?
    """


class FormulaError(MitablesError):
    """A formula is malformed, or does not suit the function that it was given to.

    Examples
    --------
    >>> import mitables as mt
    >>> try:
    ...     mt.xtabs("~ (Admit + Dept", mt.datasets.load("ucb"))
    ... except mt.FormulaError as error:
    ...     print(str(error).splitlines()[0])
    This bracket is never closed.
    """


class DataError(MitablesError):
    """The data cannot be analysed as they are.

    Examples
    --------
    >>> import mitables as mt
    >>> try:
    ...     mt.xtabs("~ Dept", mt.datasets.load("ucb").head(0))
    ... except mt.DataError as error:
    ...     print(str(error).splitlines()[0])
    The data have no rows.
    """


class MitablesWarning(UserWarning):
    """The root of every warning that the package gives.

    Examples
    --------
    >>> import warnings
    >>> import mitables as mt
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", mt.MitablesWarning)  # stop at any doubt about the data
    ...     table = mt.xtabs("~ Dept", mt.datasets.load("ucb"))
    """


def warn(message: str) -> None:
    """Warn at the first line outside the package, which is the user's own."""
    package, frame, depth = os.path.dirname(__file__) + os.sep, currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, MitablesWarning, stacklevel=depth)


def listing(items: Iterable[object], most: int = MOST_LISTED) -> str:
    """Quote the first few items, for a message."""
    shown = [repr(item) for item in items]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def suggestion(wanted: object, known: Sequence[object], most: int = MOST_LISTED) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    spelt = {str(name).strip().casefold(): name for name in known}
    nearest = get_close_matches(str(wanted).strip().casefold(), spelt, n=1)
    if nearest:
        return f"Did you mean {spelt[nearest[0]]!r}?"
    return f"Choose from {listing(known, most)}."


def check_choice(argument: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise MitablesError(f"{argument}={value!r} is not known. {suggestion(value, choices)}")


def check_probability(argument: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise MitablesError(f"{argument} must be a number between 0 and 1, not {value!r}.")


def check_whole(argument: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise MitablesError(f"{argument} must be a whole number, {least} or more, not {value!r}.")
