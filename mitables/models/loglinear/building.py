"""A loglinear model as model building sees it: its formula, its edits and its tests."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mitables.data.source import Origin
from mitables.data.weights import ROUNDING
from mitables.errors import FormulaError, MitablesError, listing
from mitables.formula.formula import Formula, Grammar, Left
from mitables.formula.names import Names
from mitables.formula.syntax import parse
from mitables.formula.terms import Term
from mitables.models.candidate import Candidate, Figures, ModelTest
from mitables.models.editing import parse_change, with_dot
from mitables.models.loglinear.covariates import CellReader, transposed
from mitables.models.loglinear.pvalues import compare
from mitables.models.loglinear.table_model import TableModel
from mitables.models.loglinear.terms import Hierarchy, canonical, is_plain, label, product_label
from mitables.tables.table import Table, cells_of

GRAMMAR = Grammar("loglin", Left.COUNTS, offset=True, table_terms=True, in_data_order=True)


def read_model(formula: Formula, columns: Names, reader: CellReader) -> Hierarchy:
    """The hierarchical model that a formula's terms imply. It was resolved against `columns`."""
    text, side, names = formula.text, formula.right, reader.cells.names
    if not side.intercept:
        raise FormulaError(f"A loglinear model always has its intercept. Keep it in {text!r}.")
    factors = dict.fromkeys(factor for term in side.terms for factor in term)
    on_axes = {factor: reader.factor(factor, formula, columns) for factor in factors}
    written = {canonical(on_axes[factor] for factor in term) for term in side.terms}
    model = Hierarchy.of(len(names), written)
    removed = {
        canonical(on_axes[factor] for factor in term)
        for term in side.removed
        if all(factor in on_axes for factor in term)
    } - written
    if needed := [term for term in model.terms if is_plain(term) and term in removed]:
        lacking = listing(label(term, names) for term in needed)
        raise FormulaError(
            f"The model must be hierarchical, but it lacks {lacking}, which its higher-order "
            "terms need. Drop those too, or write them with *."
        )
    return model


def formula_of(problem: TableModel) -> str:
    """The right side that gives this model."""
    return " + ".join(_products(problem)) or "1"


def _products(problem: TableModel) -> list[str]:
    names = problem.cells.names
    return [product_label(term, names) for term in problem.model.generators]


def edited(problem: TableModel, formula: str) -> Hierarchy:
    """Read a formula over the table's variables, in which the dot is the present model."""
    text = f"~ {with_dot(parse_change(formula).right, _products(problem))}"
    reader = problem.reader
    resolved = Formula.resolve(parse(text), reader.names, GRAMMAR)
    reader.check_offsets(resolved)
    return read_model(resolved, reader.names, reader)


@dataclass(frozen=True, eq=False)
class TableCandidate(Candidate[Term]):
    problem: TableModel
    method: str
    seed: int
    lower: Hierarchy | None = None
    upper: Hierarchy | None = None

    @property
    def key(self) -> Hashable:
        return self.problem.model

    @property
    def description(self) -> str:
        return generating_class(self.problem)

    @property
    def origin(self) -> Origin:
        return self.problem.cells.origin

    @property
    def figures(self) -> Figures:
        fit, criterion = self.problem.estimate, self.problem.criterion
        return Figures(fit.deviance, fit.df, criterion("aic"), criterion("bic"))

    def __contains__(self, term: Term) -> bool:
        return term in self.problem.model

    def label(self, term: Term) -> str:
        return label(term, self.problem.cells.names)

    def droppable(self) -> list[Term]:
        terms = self.problem.model.droppable()
        return [term for term in terms if self.lower is None or term not in self.lower]

    def addable(self) -> list[Term]:
        return self.problem.model.addable(self.upper)

    def changed(self, term: Term) -> Self:
        model = self.problem.model
        model = model.without(term) if term in model else model.with_terms(term)
        return replace(self, problem=self.problem.with_model(model))

    def is_within(self, other: Self) -> bool:
        return _is_nested(self.problem, other.problem)

    def test(self, larger: Self, by_chi2: bool = False) -> ModelTest:
        method = "chi2" if by_chi2 else self.method
        return compare(self.problem, larger.problem, method, self.seed)


def on_one_table(problems: Sequence[TableModel], method: str, seed: int) -> list[TableCandidate]:
    aligned = [_on_table_of(problems[0], problem, i + 1) for i, problem in enumerate(problems)]
    return [TableCandidate(problem, method, seed) for problem in aligned]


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
    if first.cells.origin.design != other.cells.origin.design:
        raise MitablesError(f"Models 1 and {number} differ in their design. Give both one survey=.")
    order = [theirs.names.index(name) for name in ours.names]
    aligned = theirs.margin(*ours.names)
    if not _same_counts(aligned, ours) or cells_of(aligned).scales != first.cells.scales:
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
    terms = [canonical(transposed(f, order) for f in term) for term in other.model.generators]
    return first.with_model(Hierarchy.of(len(order), terms))


def _same_counts(first: Table, other: Table) -> bool:
    """Weights that were added up in another order differ by rounding."""
    if cells_of(first).origin.are_cases or first.levels != other.levels:
        return first == other
    return np.allclose(first.to_numpy(), other.to_numpy(), ROUNDING, 0)


def _is_nested(smaller: TableModel, larger: TableModel) -> bool:
    if all(term in larger.model for term in smaller.model.generators):
        return True
    both = larger.with_model(larger.model.with_terms(*smaller.model.generators))
    return both.design.rank(larger.allowed) == larger.nominal_rank
