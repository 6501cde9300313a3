"""How a sample was drawn: its weights, clusters and strata."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from mitables.data.column import as_numbers, clock_of, read_column
from mitables.data.scale import Scale
from mitables.data.source import Source
from mitables.data.weights import Weighting, check_amounts
from mitables.errors import DataError, listing
from mitables.kernels.jit import Array
from mitables.summary import counted, in_words

if TYPE_CHECKING:
    from scipy.sparse import sparray

Totals: TypeAlias = "Array | sparray"  # [cluster, quantity]

MOST_DENSE_VALUES = 50_000  # below this, a sparse array's overhead is most of its time


@dataclass(frozen=True, repr=False)
class Survey:
    """A sampling design, to pass as `survey=`. Give any of its three parts.

    Clusters are taken as drawn with replacement within strata. The design's columns are not part
    of a formula's dot, but a formula may name them.

    Parameters
    ----------
    weights : str, optional
        The column of sampling weights. A row of weight zero is outside the group under study, but
        still part of the design.
    cluster : str or list of str, optional
        The columns that identify a first-stage unit, or a subject who is measured repeatedly. The
        same label in two strata is two clusters. By default each row is a cluster.
    strata : str or list of str, optional
        The columns that identify a stratum.

    Examples
    --------
    >>> Survey(weights="w", cluster=["centre", "id"])
    Survey(weights='w', cluster=['centre', 'id'])
    """

    weights: Hashable | None = None
    cluster: Hashable | Sequence[Hashable] | None = None
    strata: Hashable | Sequence[Hashable] | None = None

    def __post_init__(self) -> None:
        for part in ("cluster", "strata"):
            if isinstance(names := getattr(self, part), list):
                object.__setattr__(self, part, tuple(names) or None)
        if not all(isinstance(name, str | int | np.integer) for name in self.columns):
            raise DataError(
                "Survey takes the names of columns, not their values: one for weights, and one or "
                'a list for cluster and strata, as Survey(weights="w", cluster="psu").'
            )
        if not self.columns:
            raise DataError("A Survey needs at least one of weights=, cluster= and strata=.")

    @property
    def columns(self) -> list[Hashable]:
        weights = [] if self.weights is None else [self.weights]
        return [*weights, *_names(self.cluster), *_names(self.strata)]

    def __repr__(self) -> str:
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        shown = {k: list(v) if isinstance(v, tuple) else v for k, v in parts.items()}
        return f"Survey({', '.join(f'{k}={v!r}' for k, v in shown.items() if v is not None)})"


@dataclass(frozen=True, eq=False)
class Sampling:
    """A `Survey` on some rows. Clusters with none of those rows still count in its variances."""

    design: Survey
    weights: Array  # each row's sampling weight, as given
    clusters: Array  # each row's cluster
    strata: Array  # each cluster's stratum, for the whole design

    @classmethod
    def of(cls, design: Survey, source: Source) -> "Sampling":
        if not isinstance(design, Survey):
            raise DataError('survey takes a design, as survey=mt.Survey(weights="w").')
        if source.settled:
            raise DataError(
                "A Table has no rows to say which cluster or stratum a case is from. Pass survey= "
                "with the data frame itself."
            )
        source.need_rows("survey=")
        strata = _groups(source, _names(design.strata), "stratum", np.zeros(source.length, int))
        clusters = np.arange(source.length)
        if design.cluster is not None:
            clusters = _groups(source, _names(design.cluster), "cluster", strata)
        stratum_of_cluster = np.empty(clusters.max() + 1, np.int64)
        stratum_of_cluster[clusters] = strata
        _check_two_clusters(design, source, np.bincount(stratum_of_cluster)[strata])
        return cls(design, _weights(source, design.weights), clusters, stratum_of_cluster)

    def take(self, rows: Array) -> "Sampling":
        return replace(self, weights=self.weights[rows], clusters=self.clusters[rows])

    @cached_property
    def df(self) -> int:
        """The clusters that have any of these cases, less their strata, as R's `degf` has it."""
        used = np.bincount(self.clusters, self.weights, self.strata.size) > 0
        return int(used.sum() - np.count_nonzero(np.bincount(self.strata[used])))

    def totals(self, scores: Array) -> Array:
        """From weighted scores [row, quantity] to their sums [cluster, quantity]."""
        return _summing(self.clusters, self.strata.size) @ scores

    def by_cell(self, cells: Array, amounts: Array, size: int) -> Totals:
        """The rows' amounts summed [cluster, cell]. A row whose cell is −1 is left out."""
        from scipy import sparse

        used = cells >= 0
        shape = (self.strata.size, size)
        summed = sparse.coo_array((amounts[used], (self.clusters[used], cells[used])), shape)
        return summed.toarray() if math.prod(shape) <= MOST_DENSE_VALUES else summed.tocsr()

    def case_weights(self, weights: Array) -> Array:
        """The weight of one case of each row, on the scale of the rows' own `weights`."""
        used = weights > 0
        return self.weights * (weights[used] / self.weights[used]).sum() / weights.sum()

    def with_strata(self, totals: Totals) -> Totals:
        """The rows of the clusters, and below them their sums in each stratum."""
        from scipy import sparse

        parts = [totals, self._by_stratum @ totals]
        return sparse.vstack(parts, format="csr") if sparse.issparse(totals) else np.vstack(parts)

    @cached_property
    def covariance_factors(self) -> Array:
        """What the products of each row of `with_strata` count for in a covariance."""
        sizes = self._sizes
        return np.append((sizes / (sizes - 1))[self.strata], -1 / (sizes - 1))

    @cached_property
    def spread_factors(self) -> Array:
        """What they count for in a `spread`."""
        between = (self._sizes - 1.0) ** -2
        return np.append((1 - between)[self.strata], between)

    def covariance(self, totals: Totals) -> Array:
        """The linearised covariance of the grand totals, from `totals` [cluster, quantity]."""
        return self._products(totals, self.covariance_factors)

    def spread(self, variances: Array) -> Array:
        """Half the variance of each linearised variance, for normal totals of these `variances`."""
        return self.spread_factors @ self.with_strata(variances) ** 2

    def joint_spread(self, variances: Totals) -> Array:
        """The matrix whose diagonal is `spread`."""
        return self._products(variances, self.spread_factors)

    def _products(self, totals: Totals, factors: Array) -> Array:
        from scipy import sparse

        rows = self.with_strata(totals)
        products = rows.T @ (rows * factors[:, None])
        return products.toarray() if sparse.issparse(products) else products

    @cached_property
    def _sizes(self) -> Array:
        """Each stratum's number of clusters."""
        return np.bincount(self.strata)

    @cached_property
    def _by_stratum(self) -> "sparray":
        return _summing(self.strata, self._sizes.size)

    def cell_covariance(self, cells: Array, weights: Array, size: int) -> Array:
        """The covariance of the shares of `size` cells, from each row's cell and weight."""
        totals = self.by_cell(cells, weights / weights.sum(), size)
        covariance = self.covariance(totals)
        means = totals.sum(axis=0)
        with_total = np.outer(covariance.sum(axis=1) - covariance.sum() / 2 * means, means)
        return covariance - with_total - with_total.T

    def describe(self) -> str:
        design = self.design
        parts = []
        if design.weights is not None:
            parts.append(f"weights {design.weights}")
        if design.cluster is not None:
            clusters = counted(self.strata.size, "cluster")
            parts.append(f"{clusters} by {in_words(_names(design.cluster))}")
        if design.strata is not None:
            strata = counted(self._sizes.size, "stratum", "strata")
            parts.append(f"{strata} by {in_words(_names(design.strata))}")
        return f"{', '.join(parts)}; {self.df:,} design df"


def within_domain(source: Source, sampling: Sampling) -> Source:
    """Still counted in cases, of which a row of weight zero has none."""
    if sampling.weights.all():
        return source
    counts = 1 if source.weights is None else source.weights
    return replace(source, weights=counts * (sampling.weights > 0).astype(np.int64))


def sampling_of(source: Source, sampling: Sampling) -> Sampling:
    """The design on the rows in use, where a row with no cases has no weight."""
    taken = sampling.take(source.rows // source.copies)
    if source.weights is None:
        return taken
    return replace(taken, weights=taken.weights * (source.weights > 0))


def surveyed(source: Source, sampling: Sampling) -> Source:
    """Weighted by the design. The weights add up to the cases, so their scale cannot matter."""
    origin = source.origin
    used = sampling_of(source, sampling)
    if not origin.are_cases:
        raise DataError(
            "With survey=, counts must be whole numbers of cases. Give sampling weights only as "
            "Survey(weights=), and pass freq=False."
        )
    if sampling.design.cluster is None and (origin.freq is not None or source.copies > 1):
        raise DataError(
            "These rows hold counts, so the Survey must say which cases were drawn together. Name "
            "that column as cluster=, or give a row for each case (with freq=False)."
        )
    if used.df < 1:
        raise DataError(
            "No stratum has cases in two clusters, so the design gives no variance. Analyse a "
            "larger group, or merge strata."
        )
    weights = used.weights * (1 if source.weights is None else source.weights)
    unit = weights.sum().item() / source.n
    origin = replace(origin, weighting=Weighting.SURVEY, design=used.describe(), mean_weight=unit)
    return replace(source, weights=weights / unit, origin=origin)


def _names(part: Hashable | Sequence[Hashable] | None) -> list[Hashable]:
    return [] if part is None else list(part) if isinstance(part, tuple) else [part]


def _summing(groups: Array, size: int) -> "sparray":
    from scipy import sparse

    members = np.arange(groups.size)
    return sparse.csr_array((np.ones(groups.size), (groups, members)), (size, groups.size))


def _weights(source: Source, name: Hashable | None) -> Array:
    if name is None:
        return np.ones(source.length)
    values = source.column(source.names.position(name))
    weights = as_numbers(values)
    if weights is None or clock_of(values):
        raise DataError(f"The weights {name!r} must be numbers. Convert them with pd.to_numeric.")
    remedy = "Correct them, or give those rows weight 0."
    check_amounts(weights, f"The weight column {name!r}", remedy)
    if not weights.any():
        raise DataError(f"The weight column {name!r} is all zeros, so there are no cases.")
    return weights.astype(float)


def _levels(source: Source, name: Hashable) -> tuple[Array, Scale]:
    codes, scale = read_column(name, source.column(source.names.position(name)), as_levels=True)
    assert scale is not None
    return codes, scale


def _groups(source: Source, names: Sequence[Hashable], what: str, within: Array) -> Array:
    """Number the combinations of these columns, nested in the groups `within`."""
    for name in names:
        codes, scale = _levels(source, name)
        if (missing := codes >= len(scale.known_levels)).any():
            raise DataError(
                f"The {what} column {name!r} has {counted(missing.sum(), 'missing value')}, the "
                f"first at position {missing.argmax()}. Give every row its {what}, or drop those."
            )
        within = pd.factorize(within * scale.size + codes.astype(np.int64), sort=True)[0]
    return within


def _check_two_clusters(design: Survey, source: Source, clusters_beside: Array) -> None:
    """`clusters_beside` has, for each row, the number of clusters in its stratum."""
    lonely = np.flatnonzero(clusters_beside == 1)
    if not lonely.size:
        return
    if design.strata is None:
        raise DataError(f"{design!r} has only one cluster, and a variance needs two or more.")
    labels = []
    for name in _names(design.strata):
        codes, scale = _levels(source, name)
        labels.append([f"{name} = {scale.levels[code]}" for code in codes[lonely]])
    strata = listing(dict.fromkeys(map(", ".join, zip(*labels, strict=True))), 3)
    raise DataError(
        f"A stratum with only one cluster has no variance: {strata}. Merge it with a similar "
        "stratum. To study a subgroup, keep every row and give the others weight 0."
    )
