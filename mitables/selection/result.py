"""The result of a selection."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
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
from mitables.kernels.jit import serial_blas
from mitables.models.call import Call
from mitables.models.logit.fit import LogitFit
from mitables.models.logit.read import fit_logit
from mitables.models.sample import Sample
from mitables.results import Result, recorded
from mitables.selection.interactions import needed_interactions
from mitables.selection.kept import Kept
from mitables.selection.prepare import Prepared
from mitables.selection.problem import RESPONSE, Method, Outcome
from mitables.summary import Grid, Summary, counted, in_words
from mitables.tables.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Result):
    """The features that a method chose, and how it came to them."""

    formula: str
    method: str
    na: str
    seed: int
    _kept: Kept
    _freq: Freq
    _names: Mapping[int, Hashable]
    _held: tuple[int, ...]
    _outcome: Outcome
    _set_aside: Mapping[Hashable, str]
    _reads_numbers: bool  # whether the method did, and not their bins

    @classmethod
    def _of(
        cls, formula: str, method: Method, na: str, freq: Freq, prepared: Prepared, outcome: Outcome
    ) -> "Selection":
        problem = prepared.problem
        used = [RESPONSE, *problem.held, *outcome.selected]
        named = [*used, *(column for rivals in outcome.alternatives.values() for column in rivals)]
        return cls(
            formula,
            method.name,
            na,
            problem.settings.seed,
            prepared.keep(used),
            freq,
            {column: problem.names[column] for column in named},
            tuple(problem.held),
            outcome,
            prepared.set_aside,
            method.reads_numbers,
        )

    @property
    def table(self) -> Table:
        """Of the response, the held-in covariates and the selected features, as binned."""
        return Table(self._kept.cells)

    @property
    def bins(self) -> Bins:
        """Of the variables in `table` that were binned."""
        return self._kept.bins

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
    def missed(self) -> pd.DataFrame:
        """The strongest candidates that `stepwise` did not select, each with its best test."""
        missed = self._outcome.missed
        return pd.DataFrame(columns=["term", "pvalue"]) if missed is None else missed.copy()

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
        identity = identity_of(self._kept.cells, True, len(self._held), order, alpha, self.seed)
        return replace(identity, after_selection=True)

    @recorded
    def fit(self, interactions: bool = True, alpha: float = 0.05) -> LogitFit:
        """The logit with the main effects, and only the interactions that are needed.

        Every column is a factor, binned as in the selection. The chance of a needless interaction
        is about `alpha` at most.
        """
        check_probability("alpha", alpha)
        cells = self._kept.cells
        learnt = [
            Predictor.of_levels(v, f"C({v.code})" if s.numeric else v.code, codes, s, cells.counts)
            for v, s, codes in list(
                zip(self._kept.variables, cells.scales, cells.codes, strict=True)
            )[1:]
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
        cells = self._kept.cells
        identity = cache(lambda: identity_of(cells, True, 0, "rearranged", alpha, self.seed))

        def confirms(term: Places, log_level: float) -> bool:
            return len(term) == 2 or identity()._interacts([cells.names[p + 1] for p in term])

        return confirms

    def _call(self, design: Design) -> Call:
        origin, scale = self._kept.cells.origin, self._kept.cells.scales[RESPONSE]
        response, right = self._kept.variables[RESPONSE].code, design.formula
        if scale.numeric and scale.size > MOST_NUMERIC_LEVELS:
            response = f"C({response})"
        scales = zip(self._kept.cells.names, self._kept.cells.scales, strict=True)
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
        return self._features.copy()

    @cached_property
    def _features(self) -> pd.DataFrame:
        features = self._outcome.features
        return features if isinstance(features, pd.DataFrame) else serial_blas(features)()

    def summary(self) -> Summary:
        outcome, steps = self._outcome, self._outcome.steps
        held = f"\nHeld in: {in_words(self.held)}." if self._held else ""
        deletions = "action" in steps and (steps["action"] == "drop").any()
        return Summary.of(
            f"Feature selection: {self.formula}",
            f"Method: {outcome.description}.\n{self._response_in_words()}"
            f"Data: {self._kept.cells.origin.describe(self.n)}.{held}",
            self._verdict(),
            Grid.of(self._features, outcome.caption) if outcome.selected else None,
            Grid.of(steps, "Steps") if deletions else None,
            Grid.of(self.missed, "The strongest of the rest, by a score test given those selected")
            if len(self.missed)
            else None,
            "\n".join(self._remarks()),
            self._footnote(),
        )

    def __repr__(self) -> str:
        selected = in_words(self.selected, 8) or "nothing"
        return f"<Selection for {self.response} by {self.method}: {selected}>"

    def _response_in_words(self) -> str:
        classes = self._kept.cells.scales[RESPONSE].size
        if classes < 3 or not self._reads_numbers:
            return ""
        kind = "ordered" if self._kept.is_ordered else "unordered"
        return f"Response: {in_words([self.response])}, in {classes} {kind} classes.\n"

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
        response = self._kept.cells.scales[RESPONSE]
        cut = {self.response: list(map(str, response.levels))} if response.binning else {}
        if not self._reads_numbers:
            cut |= self.bins.labels
        remarks += [f"Bins of {in_words([name])}: {' | '.join(cut[name])}" for name in cut]
        by_reason = defaultdict(list)
        for name, reason in self._set_aside.items():
            by_reason[reason].append(name)
        return remarks + [f"Set aside ({why}): {in_words(n)}." for why, n in by_reason.items()]

    def _footnote(self) -> str | None:
        features = self._features
        if "pvalue" not in features or features.empty:
            return None
        return "mi is in nats. The p-values do not allow for the selection, so they are optimistic."
