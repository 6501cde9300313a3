"""The result of a selection."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import pandas as pd

from mitables.association.identity import Identity, identity_of
from mitables.binning.bins import Bins
from mitables.data.column import MOST_NUMERIC_LEVELS
from mitables.data.response import Response
from mitables.data.source import Freq
from mitables.design.design import Design, Places, Rows
from mitables.design.predictor import Predictor
from mitables.errors import check_probability
from mitables.formula.expressions import Variable
from mitables.models.call import Call
from mitables.models.logit.fit import LogitFit
from mitables.models.logit.read import fit_logit
from mitables.models.sample import Sample
from mitables.results import Result, recorded
from mitables.selection.interactions import needed_interactions
from mitables.selection.prepare import Prepared
from mitables.selection.problem import RESPONSE, Outcome
from mitables.selection.stepwise.adjustment import Adjuster
from mitables.selection.stepwise.regression import Regression
from mitables.summary import Grid, Summary, counted, in_words
from mitables.tables.cells import Cells
from mitables.tables.table import Table

_TESTS = {
    "cmi": "any association",
    "par": "an association that the strata share",
    "trend": "a monotone one",
    "pair": "two features jointly",
    "adjusted": "in a logit of the other features",
}


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Result):
    """The features that a method chose, and how it came to them."""

    formula: str
    method: str
    _cells: Cells
    _variables: tuple[Variable, ...]
    bins: Bins  # of those among them that were binned
    na: str
    seed: int
    _freq: Freq
    _names: Mapping[int, Hashable]
    _held: tuple[int, ...]
    _outcome: Outcome
    _set_aside: Mapping[Hashable, str]
    _regression: Callable[[], Regression] | None  # on the finer values, if any were kept

    @classmethod
    def _of(
        cls, formula: str, method: str, na: str, freq: Freq, prepared: Prepared, outcome: Outcome
    ) -> "Selection":
        problem = prepared.problem
        used = [RESPONSE, *problem.held, *outcome.selected]
        named = [*used, *(column for rivals in outcome.alternatives.values() for column in rivals)]
        finer = {column: problem.finer[column] for column in used if column in problem.finer}
        regression = None
        if finer and len(used) > 2:
            regression = partial(Regression, Adjuster(problem).detach(used[1:]), used[1:], finer)
        return cls(
            formula,
            method,
            prepared.cells(used),
            tuple(map(prepared.variable, used)),
            prepared.bins(used),
            na,
            problem.settings.seed,
            freq,
            {column: problem.names[column] for column in named},
            tuple(problem.held),
            outcome,
            prepared.set_aside,
            regression,
        )

    @property
    def table(self) -> Table:
        """Of the response, the held-in covariates and the selected features, as binned."""
        return Table(self._cells)

    @property
    def response(self) -> Hashable:
        return self._names[RESPONSE]

    @property
    def n(self) -> float:
        return self.table.n

    @property
    def selected(self) -> list[Hashable]:
        """The selected columns, in order of entry. Held-in covariates are not among them."""
        return [self._names[column] for column in self._outcome.selected]

    @property
    def held(self) -> list[Hashable]:
        return [self._names[column] for column in self._held]

    @property
    def steps(self) -> pd.DataFrame:
        """A row for each step, with the figures as they stood then."""
        return self._outcome.steps.copy()

    @property
    def tuning(self) -> pd.DataFrame | None:
        """A row for each setting that was tried, if the method tuned one by cross-validation."""
        return None if self._outcome.tuning is None else self._outcome.tuning.copy()

    @property
    def alternatives(self) -> dict[Hashable, list[Hashable]]:
        """For each selected feature, the near-ties that could replace it."""
        found = self._outcome.alternatives
        return {
            self._names[column]: [self._names[rival] for rival in found.get(column, ())]
            for column in self._outcome.selected
        }

    @property
    def stop_reason(self) -> str:
        return self._outcome.stop_reason

    @property
    def set_aside(self) -> dict[Hashable, str]:
        """The columns that were not candidates, each with the reason."""
        return dict(self._set_aside)

    @recorded
    def identity(self, order: str = "rearranged", alpha: float = 0.05) -> Identity:
        """The selected features' information, decomposed as by `mi_identity`."""
        identity = identity_of(self._cells, True, len(self._held), order, alpha, self.seed)
        return replace(identity, after_selection=True)

    @recorded
    def fit(self, interactions: bool = True, alpha: float = 0.05) -> LogitFit:
        """The logit with the main effects, and only the interactions that are needed.

        Every column is a factor, binned as in the selection. The chance of a needless interaction
        is about `alpha` at most.
        """
        check_probability("alpha", alpha)
        cells = self._cells
        learnt = [
            Predictor.of_levels(v, f"C({v.code})" if s.numeric else v.code, codes, s, cells.counts)
            for v, s, codes in list(zip(self._variables, cells.scales, cells.codes, strict=True))[
                1:
            ]
        ]
        mains: list[Places] = [(), *((p,) for p in range(len(learnt)))]
        design = Design(tuple(predictor for predictor, _ in learnt), tuple(mains))
        rows = Rows(cells.counts.size, [values for _, values in learnt])
        response = Response(cells.names[0], cells.codes[0], cells.scales[0]).observed(cells.counts)
        sample = Sample(response, design, rows, cells.counts, cells.origin)
        if interactions:
            needed = needed_interactions(sample, alpha, self._confirmer(alpha))
            sample = replace(sample, design=design.with_terms([*mains, *needed]))
        return fit_logit(self._call(sample.design), sample, after_selection=True)

    def _confirmer(self, alpha: float) -> Callable[[Places, float], bool]:
        """The further checks of a term that has passed its tests. They are slow, so they wait."""
        cells = self._cells
        identity = cache(lambda: identity_of(cells, True, 0, "rearranged", alpha, self.seed))
        regression = self._regression and cache(self._regression)

        def confirms(term: Places, log_level: float) -> bool:
            # Bins of correlated numbers interact even where the numbers do not.
            if regression and regression().term_log_pvalue(term) >= log_level:
                return False
            return len(term) == 2 or identity()._interacts([cells.names[p + 1] for p in term])

        return confirms

    def _call(self, design: Design) -> Call:
        origin, scale = self._cells.origin, self._cells.scales[RESPONSE]
        response, right = self._variables[RESPONSE].code, design.formula
        if scale.numeric and scale.size > MOST_NUMERIC_LEVELS:
            response = f"C({response})"
        scales = zip(self._cells.names, self._cells.scales, strict=True)
        bins = {name: own.binning for name, own in scales if own.binning}
        options: dict[str, Any] = {"bins": bins} if bins else {}
        options["na"] = self.na
        if self._freq is not None:
            options["freq"] = self._freq
        # Rows that were dropped for columns that the model leaves out must be dropped again.
        others = [name for name in origin.incomplete if name not in self.table.names]
        data = f"data.dropna(subset={others!r})" if others else "data"
        return Call(f"{response} ~ {right}", options, data)

    def tidy(self) -> pd.DataFrame:
        """A row for each selected feature."""
        return self._outcome.features.copy()

    def summary(self) -> Summary:
        outcome, steps = self._outcome, self._outcome.steps
        held = f"\nHeld in: {in_words(self.held)}." if self._held else ""
        deletions = "action" in steps and (steps["action"] == "drop").any()
        return Summary.of(
            f"Feature selection: {self.formula}",
            f"Method: {outcome.description}.\nData: {self._cells.origin.describe(self.n)}.{held}",
            self._verdict(),
            Grid.of(outcome.features, outcome.caption) if outcome.selected else None,
            Grid.of(steps, "Steps") if deletions else None,
            "\n".join(self._remarks()),
            self._footnote(),
        )

    def __repr__(self) -> str:
        selected = in_words(self.selected, 8) or "nothing"
        return f"<Selection for {self.response} by {self.method}: {selected}>"

    def _verdict(self) -> str:
        if not self.selected:
            return "Nothing was selected."
        return f"Selected {counted(len(self.selected), 'feature')}: {in_words(self.selected, 40)}."

    def _remarks(self) -> list[str]:
        remarks = [f"Stopped: {self.stop_reason}"]
        remarks += [
            f"{in_words([name])} could be replaced by {in_words(rivals, 6, 'or')}."
            for name, rivals in self.alternatives.items()
            if rivals
        ]
        remarks += [
            f"Bins of {in_words([name])}: {' | '.join(labels)}"
            for name, labels in self.bins.labels.items()
        ]
        by_reason = defaultdict(list)
        for name, reason in self._set_aside.items():
            by_reason[reason].append(name)
        return remarks + [f"Set aside ({why}): {in_words(n)}." for why, n in by_reason.items()]

    def _footnote(self) -> str | None:
        features = self._outcome.features
        if "pvalue" not in features or features.empty:
            return None
        used = {*features["test"], *self._outcome.steps["test"]}
        tests = "; ".join(f"{name}, {meaning}" for name, meaning in _TESTS.items() if name in used)
        return (f"Tests: {tests}. " if tests else "") + (
            "mi is in nats. The p-values do not allow for the selection, so they are optimistic."
        )
