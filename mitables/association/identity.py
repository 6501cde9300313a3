"""The orthogonal MI identity: the total information as a sum of Int and Par terms."""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from mitables.association.split import CommonFit, Split
from mitables.data.intervals import BinRules
from mitables.data.read import read
from mitables.data.source import Freq, Origin
from mitables.errors import DataError, FormulaError, check_choice, check_probability, check_whole
from mitables.formula.formula import Grammar, Left
from mitables.inference.independence import MITest, Triple, independence_test
from mitables.kernels.jit import map_threads, serial_blas
from mitables.results import Result, recorded
from mitables.simulated import bonferroni, with_errors
from mitables.summary import Grid, Summary, counted, in_words
from mitables.tables.cells import Cells
from mitables.tables.table import Data
from mitables.tables.xtabs import tabulate

GRAMMAR = Grammar("mi_identity", Left.OPTIONAL_RESPONSE, given=True)
MOST_VARIABLES = 25
MOST_THREADED_CELLS = 50_000  # past this a test takes seconds, and a thread cannot be interrupted
TIED_DIGITS = 5  # log p-values that agree so far differ by the tolerance of their fits
ORDERS = ("rearranged", "given")


class Part(NamedTuple):
    kind: str  # "MI", "Int" or "Par"
    variable: Hashable
    against: Hashable
    given: tuple[Hashable, ...]
    test: MITest
    kept: bool

    @property
    def label(self) -> str:
        x, y, *z = (str(name).strip() for name in (self.variable, self.against, *self.given))
        given = f" | {', '.join(z)}" if z else ""
        return f"{'I' if self.kind == 'MI' else self.kind}({x}; {y}{given})"


@dataclass(frozen=True, eq=False, repr=False)
class Identity(Result):
    """An analysis of deviance whose terms add up to the total information.

    Attributes
    ----------
    response : name or None
    n : float
        The number of cases.
    alpha : float
        The level that each Int and its Par share.
    origin : Origin
        How the cases were read.
    after_selection : bool
        Whether the variables were selected on these data.
    from_logits : bool
        Whether the terms are from nested logits, and not from the joint strata.
    is_rearranged : bool
        Whether the order was chosen by the p-values of the Ints.

    Examples
    --------
    >>> import mitables as mt
    >>> mt.mi_identity("Admit ~ Dept + Gender", mt.datasets.load("ucb")).terms.kind.tolist()
    ['MI', 'Int', 'Par']
    """

    response: Hashable | None
    n: float
    alpha: float
    origin: Origin
    _order: tuple[Hashable, ...]
    _given: tuple[Hashable, ...]
    _parts: tuple[Part, ...]
    after_selection: bool = False
    from_logits: bool = False
    is_rearranged: bool = False

    @property
    def order(self) -> list[Hashable]:
        """The variables, as they enter."""
        return list(self._order)

    @property
    def deviance(self) -> float:
        """The total G², which is the same in every order."""
        return sum(part.test.deviance for part in self._parts)

    @property
    def mi(self) -> float:
        """The total information in nats."""
        return self.deviance / (2 * self.n)

    @property
    def terms(self) -> pd.DataFrame:
        """A row for each term, with its share of the total, and whether it is kept."""
        total = self.deviance or math.inf
        rows = [
            {
                "term": part.label,
                "kind": part.kind,
                "variable": part.variable,
                "deviance": part.test.deviance,
                "df": part.test.df,
                "pvalue": part.test.pvalue,
                "mi": part.test.mi,
                "share": part.test.deviance / total,
                "kept": part.kept,
            }
            for part in self._parts
        ]
        columns = ["term", "kind", "variable", "deviance", "df", "pvalue", "mi", "share", "kept"]
        pvalues = [part.test.pvalue for part in self._parts]
        return with_errors(pd.DataFrame(rows, columns=columns), pvalues)

    def tidy(self) -> pd.DataFrame:
        """The same as `terms`."""
        return self.terms

    def summary(self) -> Summary:
        """The terms, and which interactions are significant."""
        given = f", given {in_words(self._given)}" if self._given else ""
        names = in_words(self._order) or "no variables"
        subject = f"among {names}" if self.response is None else f"of {names} on {self.response}"
        terms = self.terms
        return Summary.of(
            "The mutual information identity",
            f"The information {subject}{given} is {self.mi:.4f} nats: G² = {self.deviance:,.2f}.\n"
            f"Data: {self.origin.describe(self.n)}.",
            Grid.of(terms.drop(columns=["kind", "variable", "mi"])) if self._parts else None,
            *(self._verdicts(terms) if self.origin.allows_tests else ()),
        )

    def _verdicts(self, terms: pd.DataFrame) -> Iterator[str]:
        untestable = [part.label for part in self._parts if not part.test.testable]
        interactions = terms[terms["kind"] == "Int"]
        if significant := interactions["term"][interactions["kept"]].tolist():
            yield f"Significant interactions: {in_words(significant)}."
        elif len(interactions):
            yield "No interaction is significant."
        if untestable:
            yield f"The table is too sparse to test {in_words(untestable)}."
        yield " ".join(self._notes())

    def _notes(self) -> Iterator[str]:
        if self.from_logits:
            yield (
                "The joint strata are too sparse, so the terms are from nested logits, and add up "
                "to the information in the selection's fit(). Par is a main effect, and Int the "
                "interactions that the fit has with earlier variables."
            )
        kinds = {part.kind for part in self._parts}
        if "MI" in kinds:
            yield f"A term with nothing given is tested at {self.alpha:g}."
        if "Par" in kinds:
            yield (
                f"Each Int and its Par are tested at {_half(self.alpha):.4f}, or {self.alpha:g} "
                "between them. A Par is kept with its Int regardless."
            )
        if self.is_rearranged:
            yield "The p-values of the Ints allow for the choice of the order."
        if self.after_selection:
            yield "The same data chose the variables, so the p-values are optimistic."

    def __repr__(self) -> str:
        terms = counted(len(self._parts), "term")
        return f"<Identity of {in_words(self._order, 8)}: G² = {self.deviance:.2f} in {terms}>"


@recorded
def mi_identity(
    formula: str,
    data: Data,
    *,
    order: str = "rearranged",
    alpha: float = 0.05,
    freq: Freq = None,
    na: str = "drop",
    bins: BinRules = None,
    seed: int = 0,
) -> Identity:
    """Decompose I(a, b, c; y), from `"y ~ a + b + c"`, into orthogonal terms.

    Parameters
    ----------
    formula : str
        `"~ a + b + c"` decomposes the G² of mutual independence. `| z` conditions every term on z.
    data : data frame or Table
        Cases, or counts.
    order : {"rearranged", "given"}
        By default the variable whose Int is least significant goes last, and so on for the rest,
        and the Ints' p-values pay for that choice. `"given"` keeps the formula's order.
    alpha : float
        The level that each Int and its Par share.
    freq : str or False, optional
        The column of counts.
    na : {"drop", "level", "raise"}
        What to do with missing values.
    bins : int, list or dict, optional
        How to cut continuous columns: a number of quantile bins, cut points, or these by column.
    seed : int
        For the p-values that are simulated.

    Returns
    -------
    Identity

    Examples
    --------
    >>> import mitables as mt
    >>> identity = mt.mi_identity("Admit ~ Dept + Gender", mt.datasets.load("ucb"), order="given")
    >>> identity.terms.deviance.round(2).tolist()
    [855.32, 20.2, 1.53]
    """
    dataset = read(formula, data, GRAMMAR, freq=freq, na=na, bins=bins)
    query = dataset.query
    if len(query.left) + len(query.right) < 2:
        raise FormulaError(f'{formula!r} needs two variables or more, as in "y ~ a + b".')
    cells = tabulate(dataset, range(len(query.columns)))
    return identity_of(cells, bool(query.left), len(query.given), order, alpha, seed)


@serial_blas
def identity_of(
    cells: Cells, has_response: bool, held: int, order: str, alpha: float, seed: int
) -> Identity:
    """The table's axes are the response, if any, then those held, then the variables."""
    check_choice("order", order, ORDERS)
    check_probability("alpha", alpha)
    check_whole("seed", seed, least=0)
    given = list(range(has_response, has_response + held))
    axes = list(range(has_response + held, len(cells.names)))
    if len(axes) > MOST_VARIABLES:
        raise DataError(
            f"The identity takes at most {MOST_VARIABLES} variables, not {len(axes):,}. Select "
            "among them first, and call the selection's identity()."
        )

    def triple(x: int, y: int, z: Iterable[int]) -> Triple:
        others = [*given, *sorted(z)]
        return Triple(cells.margin([x, y, *others]), [0], [1], list(range(2, 2 + len(others))))

    target = 0 if has_response else axes.pop()
    placed: dict[int, Split] = {}  # against the target, each given those before it
    work = math.inf if cells.counts.size <= MOST_THREADED_CELLS else 0
    while order == "rearranged" and len(axes) > 1:
        triples = [triple(x, target, set(axes) - {x}) for x in axes]
        place, split = _weakest(triples, seed, work)
        placed[axes.pop(place)] = split
    axes += reversed(placed)

    # With no response, each variable in turn is the response of those before it.
    ordered = axes if has_response else [*axes, target]
    responses = [(axes, 0)] if has_response else [(ordered[:t], y) for t, y in enumerate(ordered)]
    parts = []
    for features, y in responses:
        for t, x in enumerate(features):
            before = tuple(cells.names[axis] for axis in given + features[:t])
            names = cells.names[x], cells.names[y], before
            if not before:
                alone = independence_test(triple(x, y, ()), "auto", 1, seed)
                parts += parts_of_step(*names, None, alone, alpha)
                continue
            is_placed = y == target and x in placed
            split = placed[x] if is_placed else Split.of(triple(x, y, features[:t]), "auto", seed)
            interaction = split.interaction
            if order == "rearranged" and y == target:
                interaction = _among(interaction, math.comb(len(features), t + 1))
            parts += parts_of_step(*names, interaction, split.partial, alpha)
    return Identity(
        cells.names[0] if has_response else None,
        cells.counts.sum().item(),
        alpha,
        cells.origin,
        tuple(cells.names[axis] for axis in ordered),
        tuple(cells.names[axis] for axis in given),
        tuple(parts),
        is_rearranged=order == "rearranged" and len(axes) > (1 if given else 2),
    )


def parts_of_step(
    x: Hashable,
    y: Hashable,
    given: tuple[Hashable, ...],
    interaction: MITest | None,
    partial: MITest,
    alpha: float,
) -> list[Part]:
    """The terms that `x` adds. The first variable has only its MI."""
    if not given:
        return [Part("MI", x, y, given, partial, partial.pvalue < alpha)]
    matters = partial.pvalue < _half(alpha)
    if interaction is None:
        return [Part("Par", x, y, given, partial, matters)]
    interacts = interaction.pvalue < _half(alpha)
    return [
        Part("Int", x, y, given, interaction, interacts),
        Part("Par", x, y, given, partial, interacts or matters),
    ]


def _among(test: MITest, choices: int) -> MITest:
    """Bonferroni's p-value: rearranging could have put any of so many sets of variables first."""
    return replace(test, log_pvalue=bonferroni(test.log_pvalue, math.log(choices)))


def _weakest(triples: list[Triple], seed: int, work: float) -> tuple[int, Split]:
    """The place of the least significant Int, and its tests. Ties go to the last.

    The likeliest is tested first, so that the others draw only until they have clearly lost.
    """
    fits = map_threads(CommonFit.of, triples, work)
    textbook = [round(fit.textbook_log_pvalue, TIED_DIGITS) for fit in fits]
    places = range(len(fits))
    weakest = max(places, key=lambda place: (textbook[place], place))
    tails = {weakest: fits[weakest].tail(seed)}
    is_shared = len(set(textbook)) == 1  # as two variables share one Int
    if triples[0].cells.origin.are_cases and not is_shared:
        rival = math.exp(tails[weakest].log_pvalue)
        others = [place for place in places if place != weakest]
        found = map_threads(lambda place: fits[place].tail(seed, rival=rival), others, work)
        tails |= zip(others, found, strict=True)
        # Simulated p-values tie at their floor.
        weakest = max(
            places, key=lambda p: (round(tails[p].log_pvalue, TIED_DIGITS), textbook[p], p)
        )
    return weakest, Split.of_fit(fits[weakest], tails[weakest], "auto", seed)


def _half(alpha: float) -> float:
    return 1 - math.sqrt(1 - alpha)
