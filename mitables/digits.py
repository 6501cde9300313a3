"""How many digits a table's numbers get. Each column has one format."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real

import pandas as pd

from mitables.simulated import ERROR_COLUMN, Simulated, pvalue_in

DECIMALS = 4
MOST_DECIMALS = 8
MOST_DIGITS = 13  # a longer number is harder to read than its exponent
ROUNDING_ERROR = 1e-9
VAGUE_ERROR = 0.4  # of a simulated p-value: with more, not even its first digit is known
_STATISTICS = ("deviance", "pearson", "interaction", "partial", "statistic")
_RATIOS = ("odds_ratio", "rate_ratio")
_LIMITS = ("conf_low", "conf_high")
_ESTIMATES = ("estimate", "std_error", *_RATIOS, *_LIMITS)


def format_pvalue(pvalue: float) -> str:
    """Four decimals, or two digits of a small value. A simulated one stops at its error."""
    if math.isnan(pvalue):
        return ""
    error = pvalue.error if isinstance(pvalue, Simulated) else 0.0
    is_vague = error > VAGUE_ERROR * pvalue
    if is_vague:  # give a bound, two standard errors up on the log scale
        pvalue = math.exp(min(math.log(pvalue) + 2 * error / pvalue, 0))
    if pvalue < 1e-16:
        return "<1e-16"
    if is_vague:
        unit = 10 ** math.floor(math.log10(pvalue))
        return f"<{math.ceil(pvalue / unit) * unit:.1g}"
    power = math.floor(math.log10(pvalue)) if pvalue < 1e-4 else 0
    decimals = 1 if power else 4
    exponent = f"e{power:03d}"
    if error / 10**power < 0.5 / 10**decimals:
        return f"{pvalue:.1e}" if power else f"{pvalue:.4f}"
    decimals = min(decimals, -math.floor(math.log10(float(f"{error / 10**power:.0e}"))))
    figures = f"{pvalue / 10**power:.{decimals}f} ± {error / 10**power:.{decimals}f}"
    return f"({figures}){exponent}" if power else figures


def errors_joined(frame: pd.DataFrame) -> pd.DataFrame:
    """Move the errors of simulated p-values into them, and into their adjusted multiples."""
    if ERROR_COLUMN not in frame or "pvalue" not in frame:
        return frame
    joined = pd.DataFrame(frame).drop(columns=ERROR_COLUMN)
    for name in joined.columns.intersection(["pvalue", "adjusted_pvalue"]):
        pvalues = [pvalue_in(row, name) for _, row in frame.iterrows()]
        joined[name] = pd.Series(pvalues, joined.index, dtype=object)
    return joined


def format_columns(frame: pd.DataFrame) -> list[list[str]]:
    table = {str(name): _numbers(column.tolist()) for name, column in frame.items()}
    return [_format_column(str(name), column.tolist(), table) for name, column in frame.items()]


def _numbers(values: Iterable[object]) -> list[float]:
    return [float(value) for value in values if isinstance(value, Real)]


def _format_column(name: str, values: list[object], table: dict[str, list[float]]) -> list[str]:
    """Give the numbers of a column one format, so that they line up."""
    style = _column_format(name, _numbers(values), table)

    def format_value(value: object) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, Integral):
            return f"{value:,}"
        if not isinstance(value, Real):
            return "" if value is None or value is pd.NA else str(value).strip()
        number = float(value)
        if name.endswith("pvalue"):
            return format_pvalue(value if isinstance(value, Simulated) else number)
        return "" if math.isnan(number) else format(number, style)

    return [format_value(value) for value in values]


def _column_format(name: str, numbers: Iterable[float], table: Mapping[str, list[float]]) -> str:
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
