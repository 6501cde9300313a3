"""The one door for data: from a formula and any kind of frame to encoded variables."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from mitables.data.dataset import Dataset
from mitables.data.derive import learn, stacked, with_derived
from mitables.data.encode import encode_cases
from mitables.data.intervals import BinRules, given_cuts
from mitables.data.layouts import check_no_total_rows, row_name_columns
from mitables.data.query import Query
from mitables.data.source import Freq, Source
from mitables.data.survey import Survey, surveyed
from mitables.formula.expressions import Variable
from mitables.formula.formula import Grammar, Left


class OnePartition(NamedTuple):
    """What one partition among many cannot decide for itself."""

    learnt: tuple[Variable, ...]
    as_levels: Collection[int]


def read(
    formula: str,
    data: object,
    grammar: Grammar,
    *,
    freq: Freq = None,
    na: str = "drop",
    bins: BinRules = None,
    offset: str | None = None,
    survey: Survey | None = None,
) -> Dataset:
    """Encode a formula's variables, and cut those that `bins` has a rule for.

    `offset` names a column to take as if the formula had it in offset().
    """
    query = Query.of(formula, data, grammar, freq, offset, survey=survey)
    cuts = given_cuts(bins, query.names)
    dataset = load(query, na, cuts={c: at for c, at in cuts.items() if c not in query.transformed})
    offsets = set(query.formula.offsets)
    for place, rule in dataset.rules(bins).items():
        if rule is not None and query.columns[place] not in offsets:
            dataset.cut(place, rule)
    return dataset


def load(
    query: Query,
    na: str,
    *,
    cuts: Mapping[int, Sequence[float]] | None = None,
    partition: OnePartition | None = None,
) -> Dataset:
    """Derive and encode the variables. A lazy frame's engine applies the `cuts` as it gathers."""
    formula, grammar = query.formula, query.grammar
    gathered = query.source.gathered(query.inputs, cuts)
    derived = partition.learnt if partition else learn(gathered, formula.derived)
    responses = len(query.left) if grammar.left is not Left.VARIABLES else 0
    needed = query.inputs if na == "drop" else query.inputs[:responses]
    source = all_rows = with_derived(gathered, derived, needed)
    if formula.outcomes:
        labels = _label_columns(query, gathered)
        source = stacked(source, query.columns[0], formula.outcomes, [*query.columns, *labels])
        check_no_total_rows(source, [query.columns[0], *labels])
    elif source.origin.freq is not None and not source.settled:
        check_no_total_rows(source, _label_columns(query, gathered))
    if not grammar.keeps_empty_rows:
        source = source.without_empty_rows()
    as_levels = query.categorical.union(partition.as_levels if partition else ())
    required = responses if grammar.needs_response else 0
    if grammar.matches:
        required = query.given.stop
    source, encoded = encode_cases(
        source, query.columns, as_levels, na, required, whole=not partition
    )
    if query.sampling is not None:
        source = surveyed(source, query.sampling)
    return Dataset(query, source, encoded, derived, all_rows)


def _label_columns(query: Query, source: Source) -> list[int]:
    """The columns that could say which cell a row is. Totals may be marked in any of them."""
    has_every_column = source.index is not None
    columns = range(len(source.names.labels)) if has_every_column else query.inputs
    counts = {source.count_column, *row_name_columns(source.names)}
    if query.formula.outcomes:
        counts |= {*query.formula.outcomes, *query.transformed}
    return [column for column in columns if column not in counts]
