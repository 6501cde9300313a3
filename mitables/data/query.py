"""A formula resolved against some data, before any column is encoded."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from mitables.data.layouts import row_name_columns
from mitables.data.source import Freq, Source
from mitables.data.survey import Sampling, Survey, within_domain
from mitables.data.tallies import check_not_counts
from mitables.errors import DataError, FormulaError
from mitables.formula.expressions import Variable, columns_in
from mitables.formula.formula import Formula, Grammar, Left, Side, count_column
from mitables.formula.names import Names
from mitables.formula.syntax import parse
from mitables.formula.terms import used_names


@dataclass(frozen=True, eq=False)
class Query:
    source: Source
    formula: Formula
    grammar: Grammar
    sampling: Sampling | None = None  # for every row of the data

    @classmethod
    def of(
        cls,
        formula: str,
        data: object,
        grammar: Grammar,
        freq: Freq = None,
        offset: str | None = None,
        *,
        survey: Survey | None = None,
    ) -> "Query":
        syntax = parse(formula)
        if grammar.left is Left.COUNTS and (named := count_column(syntax)) is not None:
            if freq is not None and str(freq).strip() != named.strip():
                raise FormulaError(f"{formula!r} names the counts, so leave out freq={freq!r}.")
            freq = named
        source = Source.of(data, freq, used_names(syntax))
        if source.origin.shares_of and not grammar.takes_shares:
            raise DataError(
                "This table holds proportions, so its cases are no longer known. Pass the table of "
                "counts that it came from."
            )
        if source.origin.is_survey and not grammar.takes_shares:
            raise DataError(
                "This table holds a survey's weighted totals, which are not cases. Pass the data "
                "frame itself, with survey=."
            )
        sampling = None if survey is None else Sampling.of(survey, source)
        of_design = [] if survey is None else list(map(source.names.position, survey.columns))
        row_names = [] if source.settled else row_name_columns(source.names)
        resolved = Formula.resolve(
            syntax, source.names, grammar, source.count_column, [*row_names, *of_design], offset
        )
        if resolved.removed_offsets:
            raise FormulaError(
                f"{formula!r} takes an offset out. To subtract one, write + offset(-x)."
            )
        uncounted = source.count_column is None and not (source.settled or resolved.outcomes)
        if freq is None and uncounted and survey is None:
            check_not_counts(source, resolved)
        left_out = [c for c in row_names if resolved.has_dot and c not in resolved.named]
        if left_out:
            origin = replace(source.origin, row_names=tuple(source.labels(left_out)))
            source = replace(source, origin=origin)
        if sampling is not None:
            source = within_domain(source, sampling)
        return cls(source, resolved, grammar, sampling)

    @cached_property
    def names(self) -> Names:
        """Of the columns, and then of the derived variables."""
        derived = [variable.name for variable in self.formula.derived]
        return Names([*self.source.names.labels, *derived]) if derived else self.source.names

    @cached_property
    def columns(self) -> list[int]:
        """The variables' positions: those on the left, those given, the right, and any offsets."""
        formula = self.formula
        right = formula.right.columns
        right = sorted(right) if self.grammar.in_data_order else right
        columns = [*formula.left.columns, *formula.given.columns, *right]
        return columns + [c for c in formula.offsets if c not in columns]

    @cached_property
    def place_of(self) -> dict[int, int]:
        return {column: place for place, column in enumerate(self.columns)}

    @property
    def left(self) -> range:
        """The places in `columns` of the left side's variables."""
        return range(len(self.formula.left.columns))

    @property
    def given(self) -> range:
        return range(self.left.stop, self.left.stop + len(self.formula.given.columns))

    @property
    def right(self) -> range:
        return range(self.given.stop, self.given.stop + len(self.formula.right.columns))

    @property
    def categorical(self) -> frozenset[int]:
        formula = self.formula
        given = formula.given.columns if self.grammar.matches else formula.given.categorical
        return formula.left.categorical.union(formula.right.categorical, given)

    @cached_property
    def transformed(self) -> list[int]:
        """The columns that the derived variables and a cbind() are computed from."""
        inputs = (name for each in self.formula.derived for name in columns_in(each.expression))
        return list(dict.fromkeys(map(self.source.names.position, inputs)))

    @cached_property
    def inputs(self) -> list[int]:
        """Every column of the data that is read."""
        if not self.formula.derived:
            return self.columns
        width = len(self.source.names.labels)
        return list(dict.fromkeys([*(c for c in self.columns if c < width), *self.transformed]))

    def derived_places(self, learnt: Sequence[Variable]) -> dict[int, Variable]:
        """The derived variables, by their place in `columns`."""
        positioned = enumerate(learnt, len(self.source.names.labels))
        return {self.place_of[c]: variable for c, variable in positioned if c in self.place_of}

    def only(self, places: Collection[int]) -> "Query":
        """With no variables but those at these places."""
        kept = {self.columns[place] for place in places}

        def narrowed(side: Side) -> Side:
            return replace(side, columns=[c for c in side.columns if c in kept], algebra=None)

        formula = self.formula
        left, given, right = map(narrowed, (formula.left, formula.given, formula.right))
        return replace(self, formula=replace(formula, left=left, given=given, right=right))
