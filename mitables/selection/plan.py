"""What a selection's formula and options ask for, before any value is read."""

from collections.abc import Mapping
from typing import NamedTuple

from mitables.binning.binner import check_bins
from mitables.data.intervals import BinRule, BinRules
from mitables.data.query import Query
from mitables.data.source import NA_RULES, Freq
from mitables.data.survey import Survey
from mitables.errors import FormulaError, check_choice
from mitables.formula.formula import Grammar, Left

GRAMMAR = Grammar(
    "A selection",
    Left.RESPONSE,
    given=True,
    needs_response=True,
    keeps_empty_rows=False,
    in_data_order=True,
)


class Plan(NamedTuple):
    """The query's variables are the response, those held in, and then the candidates."""

    query: Query
    named: frozenset[int]  # in the formula or in `bins`, and so no serial numbers
    bins: BinRules
    default_bins: BinRule | None
    na: str

    @classmethod
    def of(
        cls,
        formula: str,
        data: object,
        freq: Freq,
        bins: BinRules,
        default_bins: BinRule | None,
        na: str,
        survey: Survey | None = None,
    ) -> "Plan":
        check_bins(bins)
        check_choice("na", na, NA_RULES)
        query = Query.of(formula, data, GRAMMAR, freq, survey=survey)
        right = query.formula.right
        if not right.columns:
            raise FormulaError(
                f'{formula!r} leaves no candidates. Write it as "y ~ ." or "y ~ a + b".'
            )
        if any(len(term) > 1 for term in right.algebra or ()):
            raise FormulaError(
                f"{formula!r} has an interaction, but the candidates are single columns: join "
                "them with +. Each is tested with its interactions anyway."
            )
        binned = map(query.names.position, bins if isinstance(bins, Mapping) else ())
        return cls(query, right.written.union(binned), bins, default_bins, na)
