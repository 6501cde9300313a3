"""`discretize`, and the bins that it learns."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import TypeVar

import numpy as np
import pandas as pd

from mitables.binning.binner import METHODS, Binned, bin_columns, check_bins, read_response
from mitables.binning.sorted_columns import WeightedClasses
from mitables.data.decode import decode
from mitables.data.derive import with_derived
from mitables.data.encode import encode
from mitables.data.groups import Groups
from mitables.data.intervals import BinRules, Intervals, numbers_to_bin
from mitables.data.query import Query
from mitables.data.read import load
from mitables.data.source import AnyFrame, Freq, Origin, Source
from mitables.errors import DataError, FormulaError, check_choice
from mitables.formula.expressions import Variable
from mitables.formula.formula import Grammar, Left
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.results import Result, recorded
from mitables.summary import Grid, Summary, counted
from mitables.tables.table import Data

Frame = TypeVar("Frame", bound=AnyFrame)
GRAMMAR = Grammar("discretize", Left.OPTIONAL_RESPONSE, needs_response=True, keeps_empty_rows=False)


@dataclass(frozen=True, eq=False, repr=False)
class Bins(Result):
    """The bins of some columns, from `discretize` or a selection.

    Attributes
    ----------
    response : name or None
        What the bins were chosen to explain.
    n : float
        The number of cases.
    origin : Origin
        How the cases were read.

    Examples
    --------
    >>> import pandas as pd
    >>> data = pd.DataFrame({"dose": [1] * 10 + [2] * 10, "ill": [0] * 12 + [1] * 8})
    >>> bins = discretize("ill ~ dose", data, method="mdlp")
    >>> bins.labels
    {'dose': ['<= 1.5', '> 1.5']}
    """

    response: Hashable | None
    n: float
    origin: Origin
    _classes: tuple[Hashable, ...]
    _columns: Mapping[Hashable, Binned]
    _derived: tuple[Variable, ...]  # those of them that a formula computes

    @property
    def rules(self) -> dict[Hashable, Intervals | Groups]:
        """Each column's `Intervals` or `Groups`, which `bins=` takes."""
        return {name: binned.binning.rule for name, binned in self._columns.items()}

    @property
    def cuts(self) -> dict[Hashable, list[float | date | timedelta]]:
        """The cut points of each numeric column. Intervals are closed on the right."""
        return {
            n: list(rule.points) for n, rule in self.rules.items() if isinstance(rule, Intervals)
        }

    @property
    def groups(self) -> dict[Hashable, list[list[Hashable]]]:
        """The merged levels of each other column."""
        rules = self.rules.items()
        return {n: list(map(list, rule.members)) for n, rule in rules if isinstance(rule, Groups)}

    @property
    def labels(self) -> dict[Hashable, list[str]]:
        """The names of each column's bins, in order."""
        return {name: rule.labels for name, rule in self.rules.items()}

    def transform(self, data: Frame) -> Frame:
        """Replay the bins on any rows.

        Parameters
        ----------
        data : data frame
            In memory, with the columns that were binned.

        Returns
        -------
        data frame
            A copy in which each binned column is a categorical of its bins. A binned transform,
            such as `log(x)`, is added as a column of that name.

        Examples
        --------
        >>> import pandas as pd
        >>> data = pd.DataFrame({"dose": [1] * 10 + [2] * 10, "ill": [0] * 12 + [1] * 8})
        >>> bins = discretize("ill ~ dose", data, method="mdlp")
        >>> bins.transform(pd.DataFrame({"dose": [0.5, 3]}))["dose"].tolist()
        ['<= 1.5', '> 1.5']
        """
        raw, rules = Source.of_rows(data, "transform"), self.rules
        source = with_derived(raw, self._derived, needed=())
        columns = [source.names.position(name) for name in rules]
        grouped = {c for c, r in zip(columns, rules.values(), strict=True) if isinstance(r, Groups)}
        encoded, binned = encode(source, columns, grouped), {}
        for j, (name, rule) in enumerate(rules.items()):
            if isinstance(rule, Groups):
                codes, scale = rule.apply(encoded.column(j), encoded.scales[j])
            else:
                codes, scale = rule.apply(numbers_to_bin(name, encoded, j))
            binned[source.names.labels[columns[j]]] = decode(codes, scale)
        return raw.frame.with_columns(binned)

    def tidy(self) -> pd.DataFrame:
        """A row for each column, with Pearson's χ² test of its bins against the response.

        Returns
        -------
        DataFrame
            `term`, `method` and `bins`; and with a response, `pearson`, `df`, `pvalue` and
            `adjusted_pvalue`, which is `pvalue` times the number of binnings that the rule chose
            among.

        Examples
        --------
        >>> import pandas as pd
        >>> data = pd.DataFrame({"dose": [1] * 10 + [2] * 10, "ill": [0] * 12 + [1] * 8})
        >>> bins = discretize("ill ~ dose", data, method="mdlp")
        >>> bins.tidy()[["term", "df", "bins"]]
           term  df            bins
        0  dose   1  <= 1.5 | > 1.5
        """
        rows = []
        for name, binned in self._columns.items():
            pearson, df = _pearson(binned.counts)
            log_pvalue = float(chi2_log_tail(pearson, df)) if self.origin.are_cases else math.nan
            adjusted = math.exp(min(log_pvalue + binned.binning.log_choices, 0))
            bins = " | ".join(map(str, binned.labels))
            rows.append(
                (name, binned.binning.method, pearson, df, math.exp(log_pvalue), adjusted, bins)
            )
        columns = ["term", "method", "pearson", "df", "pvalue", "adjusted_pvalue", "bins"]
        frame = pd.DataFrame(rows, columns=columns)
        return frame[["term", "method", "bins"]] if self.response is None else frame

    def summary(self) -> Summary:
        """The bins and their tests, for people to read.

        Returns
        -------
        Summary

        Examples
        --------
        >>> import pandas as pd
        >>> data = pd.DataFrame({"dose": [1] * 10 + [2] * 10, "ill": [0] * 12 + [1] * 8})
        >>> bins = discretize("ill ~ dose", data, method="mdlp")
        >>> str(bins.summary()).splitlines()[0]
        'Bins for ill'
        """
        return Summary.of(
            "Bins" if self.response is None else f"Bins for {self.response}",
            f"Data: {self.origin.describe(self.n)}.",
            Grid.of(self.tidy()),
            None
            if self.response is None or not self.origin.are_cases
            else "The p-values are from χ²; the adjusted ones pay for choosing the cuts.",
        )

    def __repr__(self) -> str:
        return f"<Bins of {counted(len(self._columns), 'column')}>"

    @classmethod
    def _of(
        cls,
        n: float,
        origin: Origin,
        response: Hashable | None,
        classes: tuple[Hashable, ...],
        columns: Mapping[Hashable, Binned],
        derived: Sequence[Variable],
    ) -> "Bins":
        own = tuple(variable for variable in derived if variable.name in columns)
        return cls(response, n, origin, classes, columns, own)


@recorded
def discretize(
    formula: str, data: Data, *, method: str = "auto", bins: BinRules = None, freq: Freq = None
) -> Bins:
    """Learn bins for the numeric columns on the right of `formula`.

    Parameters
    ----------
    formula : str
        `"y ~ ."` or `"y ~ a + b"`. Quantiles and given cuts need no response, as in `"~ a"`.
    data : data frame or Table
        Cases or counts.
    method : {"auto", "mdlp", "chaid", "quantile"}
        `"auto"` takes two to four searched bins where they beat tertiles, and else tertiles.
        `"mdlp"` is Fayyad and Irani's rule. `"chaid"` merges the levels of other columns too.
    bins : int, list or dict, optional
        Overrides `method`: a number of quantile bins, cut points, or a dict of these or of
        methods by column.
    freq : str or False, optional
        The column of counts.

    Returns
    -------
    Bins

    Examples
    --------
    >>> import pandas as pd
    >>> data = pd.DataFrame({"dose": [1] * 10 + [2] * 10, "ill": [0] * 12 + [1] * 8})
    >>> bins = discretize("ill ~ dose", data, method="mdlp")
    >>> bins.cuts
    {'dose': [1.5]}
    """
    check_choice("method", method, METHODS)
    check_bins(bins)
    dataset = load(Query.of(formula, data, GRAMMAR, freq), na="level")
    source, encoded, names = dataset.source, dataset.encoded, dataset.names
    columns, lead, right = dataset.query.columns, dataset.query.left, dataset.formula.right
    default = method if bins is None or isinstance(bins, Mapping) else bins
    rules = dataset.rules(bins, default)
    merges = isinstance(default, str) and default == "chaid"
    for j in range(len(lead), len(columns)):
        if columns[j] in right.categorical:
            encoded.scales[j] = replace(encoded.scales[j], numeric=False, scores=None)
        scale = encoded.scales[j]
        if merges or scale is None or scale.numeric or columns[j] in right.written:
            rules.setdefault(j, default)
    rules = {j: rules[j] for j in sorted(rules) if j >= len(lead)}
    if not rules:
        raise DataError(f"{formula!r} names no numeric column, so there is nothing to bin.")
    if lead:
        response = read_response(names[0], encoded, source.weights)
    elif any(isinstance(rule, str) and rule in ("chaid", "mdlp") for rule in rules.values()):
        raise FormulaError(f'CHAID and MDLP need a response, as in "y ~ .", not {formula!r}.')
    else:
        response = WeightedClasses(np.zeros(source.length, np.uint8), 1, source.weights)
    binned = {names[j]: b for j, b in bin_columns(encoded, names, rules, response).items()}
    if not lead:
        return Bins._of(source.n, source.origin, None, (), binned, dataset.derived)
    return Bins._of(
        source.n, source.origin, names[0], encoded.scales[0].levels, binned, dataset.derived
    )


def _pearson(counts: Array) -> tuple[float, int]:
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)].astype(float)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    df = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return float(((counts - expected) ** 2 / expected).sum()), df
