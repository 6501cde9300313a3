"""What a selection's formula and options ask for, before any value is read."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from mitables.binning.binner import check_bins
from mitables.data.source import NA_RULES, Source
from mitables.errors import FormulaError, check_choice
from mitables.formula.formula import Formula


class Plan(NamedTuple):
    """Columns are known by their position in the data."""

    columns: list[int]  # the response, those held in, then the candidates
    first: int  # how many come before the candidates
    as_levels: frozenset[int]
    named: frozenset[int]  # in the formula or in `bins`, and so no serial numbers
    bins: Any
    default_bins: Any
    na: str

    @classmethod
    def of(cls, formula: str, source: Source, bins: Any, default_bins: Any, na: str) -> "Plan":
        check_bins(bins)
        check_choice("na", na, NA_RULES)
        parsed = Formula(formula, source.names)
        left, right, given = parsed.resolve(source.count_column)
        if not right.columns:
            raise FormulaError(
                f'{formula!r} leaves no candidates. Write it as "y ~ ." or "y ~ a + b".'
            )
        if any(len(term) > 1 for term in right.algebra or ()):
            raise FormulaError(
                f"{formula!r} has an interaction, but the candidates are single columns: join "
                "them with +. Each is tested with its interactions anyway."
            )
        columns = [parsed.response(left), *given.columns, *sorted(right.columns)]
        as_levels = left.categorical | right.categorical | given.categorical
        binned = map(source.names.position, bins if isinstance(bins, Mapping) else ())
        named = right.written.union(binned)
        return cls(columns, 1 + len(given.columns), as_levels, named, bins, default_bins, na)
