"""The result of a selection."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mitables.binning.bins import Bins
from mitables.data.source import Freq
from mitables.kernels.jit import serial_blas
from mitables.results import Result, recorded
from mitables.selection.kept import Kept
from mitables.selection.prepare import Prepared
from mitables.selection.problem import RESPONSE, Method, Outcome
from mitables.selection.stepwise.outcome import GUARDED
from mitables.summary import Grid, Summary, counted, in_words
from mitables.tables.table import Table

if TYPE_CHECKING:  # a selection alone does not wait for the models to load
    from mitables.association.identity import Identity
    from mitables.models.conditional.fit import ConditionalFit
    from mitables.models.logit.fit import LogitFit
    from mitables.models.ordinal.fit import OrdinalFit
    from mitables.selection.model.chosen import Chosen


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Result):
    """The features that a method chose, and how it came to them.

    Attributes
    ----------
    formula : str
    method : str
        The method's name.
    na : str
        What was done with missing predictors.
    seed : int

    Examples
    --------
    >>> import mitables as mt
    >>> selection = mt.mi_select("Survived ~ . | Age", mt.datasets.load("titanic"))
    >>> selection.selected, selection.held
    (['Sex', 'Class'], ['Age'])
    >>> selection.stop_reason
    'No candidates are left.'
    """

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
    _shows_progress: bool

    @classmethod
    def _of(
        cls,
        formula: str,
        method: Method,
        na: str,
        freq: Freq,
        prepared: Prepared,
        outcome: Outcome,
        progress: bool,
    ) -> "Selection":
        problem = prepared.problem
        used = [RESPONSE, *problem.held, *outcome.selected]
        named = [*used, *(column for rivals in outcome.alternatives.values() for column in rivals)]
        kept = prepared.keep(used)
        return cls(
            formula,
            method.name,
            na,
            problem.settings.seed,
            replace(kept, is_ordered=False) if outcome.finds_no_order else kept,
            freq,
            {column: problem.names[column] for column in named},
            tuple(problem.held),
            outcome,
            prepared.set_aside,
            method.reads_numbers,
            progress,
        )

    @property
    def table(self) -> Table:
        """Of the response, the held-in covariates and the selected features, as binned."""
        return self._part(Table(self._kept.cells), "table")

    @property
    def bins(self) -> Bins:
        """Of the variables in `table` that were binned."""
        return self._part(self._kept.bins, "bins")

    @property
    def response(self) -> Hashable:
        """The response's name."""
        return self._names[RESPONSE]

    @property
    def n(self) -> float:
        """The number of cases."""
        cells = self._kept.cells
        return cells.origin.count(cells.n)

    @property
    def selected(self) -> list[Hashable]:
        """The selected columns, in order of entry. Held-in covariates are not among them."""
        return [self._names[column] for column in self._outcome.selected]

    @property
    def held(self) -> list[Hashable]:
        """The covariates that were held in, after the formula's `|`."""
        return [self._names[column] for column in self._held]

    @property
    def steps(self) -> pd.DataFrame:
        """A row for each step, with the figures as they stood then.

        Under `stepwise`, a member that gives its place to a better column has a `drop` whose
        `test` names that column.
        """
        return self._steps.copy()

    @cached_property
    def _steps(self) -> pd.DataFrame:
        return serial_blas(self._outcome.whole_steps)()

    @property
    def missed(self) -> pd.DataFrame:
        """The strongest candidates that `stepwise` did not select, each with its best test.

        `needed_pvalue` is what that test had to pass. Where it did, `stop_reason` says why the
        column is out. Other methods leave this empty.
        """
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
        """Why no more features were selected, as a sentence."""
        return self._outcome.stop_reason

    @property
    def set_aside(self) -> dict[Hashable, str]:
        """The columns that were not candidates, each with the reason."""
        return dict(self._set_aside)

    @recorded
    def identity(self, order: str = "rearranged", alpha: float = 0.05) -> "Identity":
        """The selected features' information, decomposed as by `mi_identity`.

        Where their joint strata are too sparse, the terms are from the nested models of `fit()`.
        A selection from a survey has no identity.

        Parameters
        ----------
        order : {"rearranged", "given"}
            As in `mi_identity`. `"given"` keeps the order of entry.
        alpha : float
            The level that each Int and its Par share.

        Returns
        -------
        Identity

        Examples
        --------
        >>> import mitables as mt
        >>> identity = mt.mi_select("Survived ~ .", mt.datasets.load("titanic")).identity()
        >>> round(identity.mi, 3)
        0.153
        """
        from mitables.selection.model.identity import selection_identity

        return selection_identity(self._chosen, order, alpha)

    @recorded
    def fit(
        self, interactions: bool = True, alpha: float = 0.05, binned: bool = False
    ) -> "LogitFit | OrdinalFit | ConditionalFit":
        """A regression on the held-in and selected columns, with no more terms than it needs.

        Each number enters as a line, a logarithm, a spline or steps, whichever is the simplest
        that the data support. A survey's design governs that choice, and the model's errors.

        Parameters
        ----------
        interactions : bool
            Whether to add the interactions that are needed.
        alpha : float
            About the greatest chance of a needless interaction.
        binned : bool
            Whether to fit a logit of factors instead, on the selection's bins.

        Returns
        -------
        LogitFit, OrdinalFit or ConditionalFit
            The second for an ordered response, and the third where many small strata are held in.
            Its `call` fits the same model again.

        Examples
        --------
        >>> import mitables as mt
        >>> mt.mi_select("Admit ~ .", mt.datasets.load("ucb")).fit(interactions=False).terms[0]
        ('Dept',)
        """
        from mitables.selection.model.fit import fit_model
        from mitables.selection.model.search import Request

        return fit_model(self._chosen, Request(interactions, alpha, binned))

    @property
    def _chosen(self) -> "Chosen":
        from mitables.selection.model.chosen import Chosen

        steps = self._outcome.steps
        paired = []
        if "action" in steps:
            paired = steps["term"][(steps["action"] == "add") & (steps["test"] == "pair")].tolist()
        pairs = tuple(map(frozenset, zip(paired[::2], paired[1::2], strict=False)))
        return Chosen(
            self._kept, len(self._held), self.na, self._freq, self.seed, pairs, self._shows_progress
        )

    def tidy(self) -> pd.DataFrame:
        """A row for each selected feature.

        Returns
        -------
        DataFrame
            `stepwise` gives each one's test given the others, and the `mi` that it adds to them,
            in nats. The p-values do not allow for the selection. A filter gives its scores.

        Examples
        --------
        >>> import mitables as mt
        >>> mt.mi_select("Admit ~ .", mt.datasets.load("ucb")).tidy().columns.tolist()
        ['term', 'deviance', 'df', 'pvalue', 'mi', 'test']
        """
        return self._features.copy()

    @cached_property
    def _features(self) -> pd.DataFrame:
        features = self._outcome.features
        return features if isinstance(features, pd.DataFrame) else serial_blas(features)()

    def summary(self) -> Summary:
        """The features with their tests, the near misses, and why the search stopped.

        Returns
        -------
        Summary

        Examples
        --------
        >>> import mitables as mt
        >>> selection = mt.mi_select("Survived ~ .", mt.datasets.load("titanic"))
        >>> "Selected 3 features: Sex, Class and Age." in str(selection.summary())
        True
        """
        outcome, steps = self._outcome, self._outcome.steps
        deletions = "action" in steps and (steps["action"] == "drop").any()
        rest = "the clusters' other winners" if "cycle" in steps else "the rest"
        missed_caption = f"The strongest of {rest}, by a score test given those selected"
        return Summary.of(
            f"Feature selection: {self.formula}",
            f"Method: {outcome.description}.\n{self._response_in_words()}"
            f"Data: {self._kept.cells.origin.describe(self.n)}.{self._held_in_words()}",
            self._verdict(),
            Grid.of(self._features, outcome.caption) if outcome.selected else None,
            Grid.of(self._steps, "Steps") if deletions else None,
            Grid.of(self.missed, missed_caption) if len(self.missed) else None,
            "\n".join(self._remarks()),
            self._footnote(),
        )

    def __repr__(self) -> str:
        selected = in_words(self.selected, 8) or "nothing"
        return f"<Selection for {self.response} by {self.method}: {selected}>"

    def _response_in_words(self) -> str:
        classes = np.unique(self._kept.cells.codes[RESPONSE]).size
        if classes < 3 or not self._reads_numbers:
            return ""
        kind = "ordered" if self._kept.is_ordered else "unordered"
        words = f"Response: {in_words([self.response])}, in {classes} {kind} classes."
        if self._outcome.finds_no_order:
            words += (
                " Most differences between them do not follow their numbers. To keep the order, "
                "make the response an ordered categorical."
            )
        return f"{words}\n"

    def _held_in_words(self) -> str:
        if not self._held:
            return ""
        words, matched = f"\nHeld in: {in_words(self.held)}.", self._kept.matched
        if matched is None or not self._reads_numbers:
            return words
        strata = np.unique(self._kept.cells.codes[matched]).size
        name = in_words([self._names[matched]])
        return f"{words} The {strata:,} strata of {name} are conditioned on, as matched sets are."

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
        if self._outcome.guarantee and any(self.alternatives.values()):
            remarks.append("The error rate does not count choosing the wrong one of such columns.")
        tests = [*self._outcome.steps.get("test", ()), *self.missed.get("test", ())]
        if any(str(test).endswith(GUARDED) for test in tests):
            remarks.append(
                "A guarded test leaves out what the other features can predict of the column."
            )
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
