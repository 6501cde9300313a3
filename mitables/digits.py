"""How many digits a table's numbers get. Each column has one format."""

import math
from collections.abc import Iterable

DECIMALS = 4
MOST_DECIMALS = 8
MOST_DIGITS = 13  # a longer number is harder to read than its exponent
ROUNDING_ERROR = 1e-9
_STATISTICS = ("deviance", "pearson", "interaction", "partial", "statistic")
_ESTIMATES = ("estimate", "std_error", "conf_low", "conf_high", "odds_ratio", "rate_ratio")


def column_format(
    name: str, numbers: Iterable[float], errors: Iterable[float], ratios: bool
) -> str:
    """The format specification of one column.

    `errors` are the standard errors in its table, and `ratios` is whether that has a column of
    ratios, which its limits then belong to.
    """
    sizes = _sizes(numbers)
    largest = max(sizes, default=0)
    if name in _ESTIMATES:
        finest = min(_sizes(errors), default=1)
        decimals = min(_decimals_to_show(max(finest, ROUNDING_ERROR)), MOST_DECIMALS)
        if ratios and name not in ("estimate", "std_error"):  # a small ratio is not zero
            decimals = max(decimals, _decimals_to_show(min(sizes, default=1)))
    elif largest >= (10 if name.endswith(_STATISTICS) else 100):
        decimals = 2
    else:
        decimals = _decimals_to_show(largest if largest > ROUNDING_ERROR else 1)
    whole_digits = len(f"{largest:.0f}")
    return "z.2e" if whole_digits + decimals > MOST_DIGITS else f"z,.{decimals}f"


def _sizes(numbers: Iterable[float]) -> list[float]:
    return [abs(number) for number in numbers if number and math.isfinite(number)]


def _decimals_to_show(size: float) -> int:
    """Enough for two digits of a number of this size."""
    return max(DECIMALS, 1 - math.floor(math.log10(size)))
