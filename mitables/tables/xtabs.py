"""From a formula and data to a table."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

from mitables.data.column import continuous_error, read_column
from mitables.data.encode import encode_cases
from mitables.data.groups import Groups
from mitables.data.intervals import binning_rules, fixed_intervals, given_cuts, numbers_to_bin
from mitables.data.source import NA_RULES, Freq, Source
from mitables.errors import DataError, FormulaError, check_choice
from mitables.formula.formula import Formula, Names, Side
from mitables.results import recorded
from mitables.tables.table import Cells, Table


@recorded
def xtabs(
    formula: str, data: Any, *, freq: Freq = None, na: str = "drop", bins: Any = None
) -> Table:
    """Cross-tabulate cases, as `"~ a + b"`, or counts, as `"Freq ~ a + b"`.

    `na` is `"drop"`, `"level"` or `"raise"`. `bins` cuts continuous columns: a number of
    quantile bins, a list of cut points, or a dict of these by column.

    >>> import mitables as mt
    >>> mt.xtabs("Freq ~ Sex + Survived", mt.datasets.load("titanic")).to_numpy().tolist()
    [[1364, 367], [126, 344]]
    """
    parsed, data, side = read_count_formula(formula, data, freq, "xtabs")
    if not side.columns:
        raise FormulaError(f'{parsed.text!r} names no variables. Write it as "~ a + b".')
    return tabulate(data, side.columns, side.categorical, na, bins)


def read_data(data: Any, freq: Freq, allow_shares: bool = False) -> Table | Source:
    if not isinstance(data, Table):
        return Source.of(data, freq)
    if data._cells.origin.shares_of and not allow_shares:
        raise DataError(
            "This table holds proportions, so its cases are no longer known. Pass the table of "
            "counts that it came from."
        )
    if not isinstance(freq, Hashable) or freq not in (None, False, "Freq"):
        raise DataError(f"A Table holds its own counts, so freq={freq!r} does not apply.")
    return data


def read_rows(data: Any, freq: Freq) -> Source:
    """The data as rows that each stand for at least some part of a case."""
    read = read_data(data, freq)
    return read._source() if isinstance(read, Table) else read.without_empty_rows()


def names_of(data: Table | Source) -> Names:
    return Names(data.names) if isinstance(data, Table) else data.names


def count_column_of(data: Table | Source) -> int | None:
    return None if isinstance(data, Table) else data.count_column


def read_count_formula(
    formula: str, data: Any, freq: Freq, function: str, functions: Sequence[str] = ()
) -> tuple[Formula, Table | Source, Side]:
    """Read a formula whose left side, if it has one, names the counts."""
    left = Formula(formula, Names(()), functions)
    if left.has_left and left.left_name is None:
        raise FormulaError(f"The left side of {formula!r} must be empty or name the count column.")
    if left.left_name is not None:
        if freq is not None and str(freq).strip() != left.left_name.strip():
            raise FormulaError(f"{formula!r} names the count column, so leave out freq={freq!r}.")
        freq = left.left_name
    read = read_data(data, freq, allow_shares=function == "xtabs")
    parsed = Formula(formula, names_of(read), functions)
    parsed.refuse_given(function)
    return parsed, read, parsed.resolve(count_column_of(read), left=False)[1]


def tabulate(
    data: Table | Source,
    columns: Sequence[int],
    as_levels: Collection[int],
    na: str,
    bins: Any,
    measured: Collection[int] = (),
) -> Table:
    """The table of the columns at these positions. The `measured` ones may stay continuous."""
    if isinstance(data, Table):
        check_choice("na", na, NA_RULES)
        if bins is None:
            return Table(data._cells.margin(columns))
        data = data._source()
    gathered = data.gathered(columns, given_cuts(bins, data.names))
    source, encoded = encode_cases(gathered, columns, as_levels, na)
    names = source.labels(columns)
    for j, rule in binning_rules(bins, None, encoded, source.names, columns).items():
        if isinstance(rule, Groups):
            column = read_column(names[j], source.column(columns[j]), as_levels=True)
            encoded.put(j, *rule.apply(*column))  # type: ignore[arg-type]
            continue
        numbers = numbers_to_bin(names[j], encoded, j)
        if rule is not None:
            intervals = fixed_intervals(
                names[j], numbers, source.weights, rule, encoded.clocks.get(j)
            )
            encoded.put(j, *intervals.apply(numbers))
        elif j in encoded.clocks:  # dates are levels, however many
            encoded.put(j, *read_column(names[j], source.column(columns[j]), as_levels=True))
        elif columns[j] in measured:
            encoded.put(j, *read_column(names[j], numbers, as_levels=True))
        else:
            raise continuous_error(names[j], numbers)
    return Table(
        Cells.count(names, encoded.scales, encoded.matrix(), source.weights, source.origin)
    )
