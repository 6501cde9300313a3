"""`logit`: from a formula to a fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mitables.data.source import Freq
from mitables.design.design import Term
from mitables.errors import FormulaError
from mitables.formula.formula import Formula
from mitables.kernels.jit import serial_blas
from mitables.models.logit.estimates import Estimates
from mitables.models.logit.fit import Call, LogitFit
from mitables.models.logit.patterns import Patterns
from mitables.models.maximum import Maximum
from mitables.results import recorded
from mitables.tables.table import Table
from mitables.tables.xtabs import count_column_of, names_of, read_data, tabulate


@recorded
def logit(
    formula: str,
    data: Any,
    *,
    bins: Any = None,
    na: str = "drop",
    freq: Freq = None,
    firth: bool = False,
) -> LogitFit:
    """Fit a binary or multinomial logit. The response's first level is the baseline.

    Numbers are linear terms, unless written `C(x)` or cut by `bins` (a number of quantile bins, a
    list of cut points, or a dict of these by column). Under separation the fit is by Firth's
    penalty; `firth=True` asks for that regardless.

    >>> import mitables as mt
    >>> model = mt.logit("Admit ~ Gender + Dept", mt.datasets.load("ucb"))
    >>> round(model.grouped_deviance, 4), model.grouped_df
    (20.2043, 5)
    """
    read = read_data(data, freq)
    parsed = Formula(formula, names_of(read))
    parsed.refuse_given("logit")
    left, right, _ = parsed.resolve(count_column_of(read))
    if not (right.intercept or right.columns):
        raise FormulaError(f'{formula!r} has no terms. The model with none is "y ~ 1".')
    columns = [parsed.response(left), *right.columns]
    as_levels = left.categorical | right.categorical
    table = tabulate(read, columns, as_levels, na, bins, measured=right.columns)
    options: dict[str, Any] = {} if bins is None else {"bins": bins_of(table)}
    options |= {"na": na} if na != "drop" else {}
    options |= {"freq": freq} if freq is not None else {}
    options |= {"firth": True} if firth else {}

    place = {column: p for p, column in enumerate(right.columns)}
    terms = [tuple(place[factor.columns[0]] for factor in term) for term in right.terms]
    factors = {axis for axis, column in enumerate(columns) if column in as_levels}
    patterns = Patterns.of(with_known_response(table)._cells, factors)
    return fit_logit(Call(formula, options), patterns, [()] * right.intercept + terms, firth)


@serial_blas
def fit_logit(
    call: Call,
    patterns: Patterns,
    terms: Sequence[Term],
    firth: bool = False,
    after_selection: bool = False,
) -> LogitFit:
    design = patterns.design(terms)
    maximum = Maximum.of(np.hstack(list(patterns.blocks(design).values())), patterns.counts)
    return LogitFit(call, patterns, design, Estimates.of(maximum, firth), after_selection)


def bins_of(table: Table) -> Mapping[Any, Any]:
    scales = zip(table.names, table._cells.scales, strict=True)
    return {name: scale.binning for name, scale in scales if scale.binning is not None}


def with_known_response(table: Table) -> Table:
    """Drop the cases whose response, the first variable, is missing."""
    response = table._cells.scales[0]
    if not response.missing:
        return table
    known = table.slice({table.names[0]: list(response.known_levels)})._cells
    origin = known.origin
    dropped = origin.dropped + table.n - known.counts.sum().item()
    return Table(replace(known, origin=replace(origin, dropped=dropped)))
