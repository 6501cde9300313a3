"""From one model to another, for every family: single changes, sequences and the search."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from mitables.data.source import Origin
from mitables.errors import MitablesError, check_choice, check_probability
from mitables.models.candidate import Candidate, Figures, ModelTest
from mitables.models.changes import Changes, Compared
from mitables.progress import Progress
from mitables.results import Result, recorded
from mitables.simulated import with_errors

T = TypeVar("T")


class Step(NamedTuple):
    """One change of a search, and the figures of the model that it leaves."""

    action: str
    term: str
    deviance: float
    df: int
    residual_deviance: float
    residual_df: float
    aic: float
    bic: float


TEST_COLUMNS = ["term", *ModelTest._fields, *Figures._fields]


class Scope(NamedTuple):
    """The formulas that bound the changes. Where one is None, the family decides."""

    lower: str | None = None
    upper: str | None = None
    direction: str = "both"


class Gain(NamedTuple):
    """How good a change is. It helps if `worth` is positive, and the rest break ties."""

    worth: float
    evidence: float = 0.0
    size: float = 0.0


class Buildable(Result, ABC):
    """A fit whose terms can be tested, dropped and added."""

    _steps: tuple[Step, ...]

    @abstractmethod
    def _candidate(self, scope: Scope) -> Candidate[Any]: ...

    @abstractmethod
    def _reached(self, found: Any, steps: tuple[Step, ...]) -> Self:
        """The fit of a candidate."""

    @property
    @abstractmethod
    def formula(self) -> str: ...

    @property
    @abstractmethod
    def n(self) -> float: ...

    @recorded
    def drop1(self, *, method: str = "auto") -> Changes:
        """Test each term that no other contains.

        Parameters
        ----------
        method : {"auto", "chi2"}
            The last refers every deviance to χ², as R does, however sparse the data.

        Returns
        -------
        Changes
            A DataFrame with the `deviance`, `df`, `pvalue` and `method` of each change, and the
            figures of the model that it leaves. What cannot be tested has no p-value.

        Examples
        --------
        >>> import mitables as mt
        >>> model = mt.logit("Admit ~ Gender + Dept", mt.datasets.load("ucb"))
        >>> model.drop1()["df"].tolist()
        [1, 5]
        """
        model = self._candidate(Scope(lower="~ 1"))
        compared = Compared("drop", self.formula, self.n, model.origin)
        return Changes.of(_single_changes(model, model.droppable(), method), compared)

    @recorded
    def add1(self, upper: str | None = None, *, method: str = "auto") -> Changes:
        """Test each absent term whose margins are present.

        Parameters
        ----------
        upper : str, optional
            A formula of the terms to offer, in which the dot is this model. By default, any
            interaction.
        method : {"auto", "chi2"}
            The last refers every deviance to χ², as R does, however sparse the data.

        Returns
        -------
        Changes
            A DataFrame with the `deviance`, `df`, `pvalue` and `method` of each change, and the
            figures of the model that it leaves. What cannot be tested has no p-value.

        Examples
        --------
        >>> import mitables as mt
        >>> model = mt.logit("Admit ~ Gender + Dept", mt.datasets.load("ucb"))
        >>> model.add1()["term"].tolist()
        ['Gender:Dept']
        """
        model = self._candidate(Scope(upper=upper, direction="forward"))
        compared = Compared("add", self.formula, self.n, model.origin)
        return Changes.of(_single_changes(model, model.addable(), method), compared)

    @recorded
    def step(
        self,
        criterion: str = "aic",
        *,
        direction: str = "both",
        lower: str | None = None,
        upper: str | None = None,
        alpha: float = 0.05,
    ) -> Self:
        """Make the best single change of terms until none is an improvement.

        Parameters
        ----------
        criterion : {"aic", "bic", "lrt"}
            The last uses the tests of `drop1` and `add1`.
        direction : {"both", "backward", "forward"}
        lower, upper : str, optional
            Formulas that bound the model. By default a loglinear model keeps its main effects and
            may gain any interaction. A logit may lose any term, and gains only those of `upper`;
            or any interaction, if it goes "forward" with no `upper`.
        alpha : float
            The level of "lrt".

        Returns
        -------
        fit
            Of the same kind, with the path in `steps`.

        Examples
        --------
        >>> import mitables as mt
        >>> model = mt.logit("Admit ~ Gender + Dept", mt.datasets.load("ucb"))
        >>> model.step().formula
        'Admit ~ Dept'
        """
        check_choice("criterion", criterion, ("aic", "bic", "lrt"))
        check_choice("direction", direction, ("both", "backward", "forward"))
        check_probability("alpha", alpha)
        start = self._candidate(Scope(lower, upper, direction))
        start.origin.check_tests("step")
        if start.origin.is_survey and criterion != "lrt":
            raise MitablesError(
                f'A survey has no {criterion.upper()}. Search by its tests, with step("lrt").'
            )
        with Progress(enabled=True) as progress:
            found, steps = _search(start, criterion, direction, alpha, progress)
        return self._reached(found, steps)

    @property
    def steps(self) -> pd.DataFrame:
        """The changes by which `step` reached this model."""
        return pd.DataFrame(list(self._steps), columns=list(Step._fields))


def forces_chi2(method: str, origin: Origin) -> bool:
    check_choice("method", method, ("auto", "chi2"))
    if method == "chi2" and origin.is_survey:
        raise MitablesError('method="chi2" ignores the design. With survey=, leave it out.')
    return method == "chi2"


def sequence(models: Sequence[Candidate[Any]], method: str) -> pd.DataFrame:
    """A row for each model, with its test against the one before."""
    if len({model.origin.design for model in models}) > 1:
        raise MitablesError(
            "The models differ in their survey design or in its rows. Give all the same survey=."
        )
    by_chi2 = forces_chi2(method, models[0].origin)
    rows = [[models[0].description, np.nan, None, np.nan, None, *models[0].figures]]
    for number, (last, model) in enumerate(pairwise(models), 1):
        if last.is_within(model):
            test = last.test(model, by_chi2)
        elif model.is_within(last):
            test = model.test(last, by_chi2)
        else:
            raise MitablesError(
                f"Models {number} and {number + 1} are not nested: {last.description} and "
                f"{model.description} each have something that the other lacks. Compare their aic "
                "or bic instead."
            )
        rows.append([model.description, *test, *model.figures])
    return _tests_frame(rows).astype({"df": "Int64"})


def _test(model: Candidate[T], other: Candidate[T], term: T, by_chi2: bool = False) -> ModelTest:
    return other.test(model, by_chi2) if term in model else model.test(other, by_chi2)


def _single_changes(model: Candidate[T], terms: Sequence[T], method: str) -> pd.DataFrame:
    """A row for each term: its test, and the model that dropping or adding it leaves."""
    by_chi2 = forces_chi2(method, model.origin)
    rows = []
    with Progress(enabled=True) as progress:
        for term in progress.over("Testing terms", terms):
            other = model.changed(term)
            rows.append([model.label(term), *_test(model, other, term, by_chi2), *other.figures])
    return _tests_frame(rows)


def _tests_frame(rows: list[list[Any]]) -> pd.DataFrame:
    pvalues = [row[TEST_COLUMNS.index("pvalue")] for row in rows]
    return with_errors(pd.DataFrame(rows, columns=TEST_COLUMNS), pvalues)


def _search(
    model: Candidate[T], criterion: str, direction: str, alpha: float, progress: Progress
) -> tuple[Candidate[T], tuple[Step, ...]]:
    """Make the best single change until none is an improvement. No model is visited twice."""

    def gain(other: Candidate[T], term: T) -> Gain:
        if criterion != "lrt":
            fall = getattr(model.figures, criterion) - getattr(other.figures, criterion)
            fall = round(fall, 8)
            if fall == 0 and term in model:  # it is aliased. As in R, the last such goes first.
                return Gain(math.inf, model.droppable().index(term))
            return Gain(fall)
        test = _test(model, other, term)
        pvalue = 1.0 if math.isnan(test.pvalue) else test.pvalue  # no test is no evidence
        if term in model:  # deletions come before entries
            return Gain(2.0 * (pvalue > alpha), pvalue, -test.deviance)
        return Gain(1.0 * (pvalue <= alpha), -pvalue, test.deviance / max(test.df, 1))

    seen = {model.key}
    steps: list[Step] = []
    while True:
        terms = [] if direction == "forward" else model.droppable()
        if direction != "backward":
            terms += model.addable()
        best = Gain(0.0, math.inf)  # only a positive worth beats this
        chosen = None
        for term in progress.over(f"Step {len(steps) + 1}", terms):
            other = model.changed(term)
            if other.key not in seen and (found := gain(other, term)) > best:
                best = found
                chosen = other, term
        if chosen is None:
            return model, tuple(steps)
        other, term = chosen
        action = "drop" if term in model else "add"
        test = _test(model, other, term, by_chi2=True)  # a step records no p-value
        steps.append(Step(action, model.label(term), test.deviance, test.df, *other.figures))
        seen.add(other.key)
        model = other
