"""From one model to another: formulas that edit it, comparisons, and the stepwise search."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mitables.errors import FormulaError, MitablesError, listing
from mitables.formula.formula import Formula, Grammar, Left, Side
from mitables.formula.names import Names
from mitables.formula.syntax import parse
from mitables.formula.terms import Factor, Term
from mitables.models.loglinear.pvalues import ModelTest, compare
from mitables.models.loglinear.table_model import TableModel
from mitables.models.loglinear.terms import Hierarchy, canonical, is_plain, label
from mitables.tables.table import Table, cells_of

GRAMMAR = Grammar("loglin", Left.COUNTS, offset=True, table_terms=True, in_data_order=True)
_QUOTED = r"`(?:[^`\\]|\\.)*`"
_CHANGE_COLUMNS = ["term", "deviance", "df", "pvalue", "method"]
_MODEL_COLUMNS = ["residual_deviance", "residual_df", "aic", "bic"]
STEP_COLUMNS = ["action", *_CHANGE_COLUMNS[:3], *_MODEL_COLUMNS]


def read_model(text: str, side: Side, axes: Mapping[int, int], names: Sequence[Any]) -> Hierarchy:
    """The hierarchical model that a formula's terms imply. `axes` maps columns to axes."""
    bare = re.sub(_QUOTED, "x", text)
    if not side.intercept:
        raise FormulaError(f"A loglinear model always has its intercept. Keep it in {text!r}.")

    def on_axes(factor: Factor) -> Factor:
        function = "" if factor.function == "C" else factor.function
        return Factor(tuple(axes[column] for column in factor.columns), function)

    written = {canonical(on_axes(f) for f in term) for term in side.terms}
    model = Hierarchy.of(len(axes), written)
    if "-" in bare and (needed := [t for t in model.terms if is_plain(t) and t not in written]):
        lacking = listing(label(term, names) for term in needed)
        raise FormulaError(
            f"The model must be hierarchical, but it lacks {lacking}, which its higher-order "
            "terms need. Drop those too, or write them with *."
        )
    return model


def formula_of(problem: TableModel) -> str:
    """The right side that gives this model."""
    names = problem.cells.names
    products = ["*".join(label((f,), names) for f in term) for term in problem.model.generators]
    return " + ".join(products) or "1"


def edited(problem: TableModel, formula: str) -> Hierarchy:
    """Read a formula over the table's variables, in which the dot is the present model."""
    if not isinstance(formula, str):
        raise FormulaError(
            f'Write the change as a formula, such as ". ~ . - a:b", not {formula!r}.'
        )
    names = problem.cells.names
    sides = re.fullmatch(rf"(?:{_QUOTED}|[^`~])*~(.*)", formula, re.DOTALL)
    present = f"({formula_of(problem)})"
    text = "~ " + re.sub(
        rf"{_QUOTED}|(?<![\w.])\.(?![\w.])",
        lambda match: present if match[0] == "." else match[0],
        sides[1] if sides else formula,
    )
    side = Formula.resolve(parse(text), Names(names), GRAMMAR).right
    return read_model(text, side, {axis: axis for axis in range(len(names))}, names)


def model_figures(problem: TableModel) -> list[Any]:
    fit = problem.estimate
    return [fit.deviance, fit.df, problem.criterion("aic"), problem.criterion("bic")]


def _changed(problem: TableModel, term: Term) -> TableModel:
    """The model without this term if it has it, and otherwise with it."""
    model = problem.model
    return problem.with_model(model.without(term) if term in model else model.with_terms(term))


def _test(problem: TableModel, other: TableModel, term: Term, method: str, seed: int) -> ModelTest:
    smaller, larger = (other, problem) if term in problem.model else (problem, other)
    return compare(smaller, larger, method, seed)


def single_changes(
    problem: TableModel, terms: Sequence[Term], method: str, seed: int
) -> pd.DataFrame:
    """A row for each term: its test, and the model that dropping or adding it leaves."""
    rows = []
    for term in terms:
        other = _changed(problem, term)
        test = _test(problem, other, term, method, seed)
        rows.append([label(term, problem.cells.names), *test, *model_figures(other)])
    return pd.DataFrame(rows, columns=_CHANGE_COLUMNS + _MODEL_COLUMNS)


def sequence(problems: Sequence[TableModel], method: str, seed: int) -> pd.DataFrame:
    """A row for each model, with its test against the one before."""
    aligned = [_on_table_of(problems[0], problem, i + 1) for i, problem in enumerate(problems)]
    rows = []
    for i, problem in enumerate(aligned):
        test: Sequence[Any] = (np.nan, None, np.nan, None)
        if i and _is_nested(aligned[i - 1], problem):
            test = compare(aligned[i - 1], problem, method, seed)
        elif i and _is_nested(problem, aligned[i - 1]):
            test = compare(problem, aligned[i - 1], method, seed)
        elif i:
            raise MitablesError(
                f"Models {i} and {i + 1} are not nested: {generating_class(aligned[i - 1])} and "
                f"{generating_class(problem)} each have something that the other lacks. Compare "
                "their aic or bic instead."
            )
        rows.append([generating_class(problem), *test, *model_figures(problem)])
    return pd.DataFrame(rows, columns=_CHANGE_COLUMNS + _MODEL_COLUMNS).astype({"df": "Int64"})


def generating_class(problem: TableModel) -> str:
    names = problem.cells.names
    return "".join(f"[{label(term, names)}]" for term in problem.model.generators) or "[1]"


def _on_table_of(first: TableModel, other: TableModel, number: int) -> TableModel:
    """The other's model on the first's table, if the two differ only in the order of axes."""
    ours, theirs = Table(first.cells), Table(other.cells)
    if set(ours.names) != set(theirs.names):
        raise MitablesError(
            f"Models 1 and {number} are not on the same table: one has {listing(ours.names)} and "
            f"the other {listing(theirs.names)}. Name the same variables in both, or use update()."
        )
    order = [theirs.names.index(name) for name in ours.names]
    aligned = theirs.margin(*ours.names)
    if aligned != ours or cells_of(aligned).scales != first.cells.scales:
        raise MitablesError(
            f"Models 1 and {number} are not on the same table: their levels or counts differ. Fit "
            "both to the same data."
        )
    if not np.allclose(
        other.exposure.reshape(other.shape).transpose(order).ravel(), first.exposure, 1e-9, 0
    ):
        raise MitablesError(
            f"Models 1 and {number} differ in their structural zeros or offset, so they are not on "
            "the same table. Give both the same."
        )
    if order == sorted(order):
        return other
    terms = [
        canonical(Factor(tuple(map(order.index, f.columns)), f.function) for f in term)
        for term in other.model.generators
    ]
    return first.with_model(Hierarchy.of(len(order), terms))


def _is_nested(smaller: TableModel, larger: TableModel) -> bool:
    if all(term in larger.model for term in smaller.model.generators):
        return True
    both = larger.with_model(larger.model.with_terms(*smaller.model.generators))
    return both.design.rank(larger.allowed) == larger.nominal_rank


def search(
    problem: TableModel,
    criterion: str,
    direction: str,
    bounds: tuple[Hierarchy, Hierarchy | None],
    alpha: float,
    method: str,
    seed: int,
) -> tuple[TableModel, list[tuple[Any, ...]]]:
    """Make the best single change until none is an improvement. No model is visited twice."""

    def gain(other: TableModel, term: Term) -> tuple[float, ...]:
        if criterion != "lrt":
            return (round(problem.criterion(criterion) - other.criterion(criterion), 8),)
        test = _test(problem, other, term, method, seed)
        if term in problem.model:  # deletions come before entries
            return (2.0 * (test.pvalue > alpha), test.pvalue, -test.deviance)
        return (1.0 * (test.pvalue <= alpha), -test.pvalue, test.deviance / max(test.df, 1))

    (lower, upper), seen = bounds, {problem.model}
    steps: list[tuple[Any, ...]] = []
    while True:
        terms = []
        if direction != "forward":
            terms += [term for term in problem.model.droppable() if term not in lower]
        if direction != "backward":
            terms += problem.model.addable(upper)
        changes = ((_changed(problem, term), term) for term in terms)
        scored = ((gain(*change), *change) for change in changes if change[0].model not in seen)
        best = max(scored, key=lambda candidate: candidate[0], default=None)
        if best is None or best[0][0] <= 0:
            return problem, steps
        _, other, term = best
        action, name = "drop" if term in problem.model else "add", label(term, problem.cells.names)
        test = _test(problem, other, term, "chi2", seed)
        steps.append((action, name, test.deviance, test.df, *model_figures(other)))
        seen.add(other.model)
        problem = other
