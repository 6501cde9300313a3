"""How many digits a table's numbers get. Each column has one format."""

import math
from collections.abc import Iterable, Mapping

DECIMALS = 4
MOST_DECIMALS = 8
MOST_DIGITS = 13  # a longer number is harder to read than its exponent
ROUNDING_ERROR = 1e-9
_STATISTICS = ("deviance", "pearson", "interaction", "partial", "statistic")
_RATIOS = ("odds_ratio", "rate_ratio")
_LIMITS = ("conf_low", "conf_high")
_ESTIMATES = ("estimate", "std_error", *_RATIOS, *_LIMITS)


def column_format(name: str, numbers: Iterable[float], table: Mapping[str, list[float]]) -> str:
    """The format specification of one column, among the other columns of its `table`."""
    sizes = _sizes(numbers)
    if name in _ESTIMATES:
        finest = min(_sizes(table.get("std_error", [])), default=1)
        decimals = min(_decimals_to_show(finest), MOST_DECIMALS)
        if name in _RATIOS + _LIMITS and any(ratio in table for ratio in _RATIOS):
            # A ratio and its limits are read together, and a small one is not zero.
            sizes = [size for each in _RATIOS + _LIMITS for size in _sizes(table.get(each, []))]
            decimals = max(decimals, _decimals_to_show(min(sizes, default=1)))
    elif max(sizes, default=0) >= (10 if name.endswith(_STATISTICS) else 100):
        decimals = 2
    else:
        decimals = _decimals_to_show(max((s for s in sizes if s > ROUNDING_ERROR), default=1))
    whole_digits = len(f"{max(sizes, default=0):.0f}")
    return "z.2e" if whole_digits + decimals > MOST_DIGITS else f"z,.{decimals}f"


def _sizes(numbers: Iterable[float]) -> list[float]:
    return [abs(number) for number in numbers if number and math.isfinite(number)]


def _decimals_to_show(size: float) -> int:
    """Enough for two digits of a number of this size."""
    return max(DECIMALS, 1 - math.floor(math.log10(size)))
