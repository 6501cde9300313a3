"""The information measures that filters are made of, each from one pass over the counts.

They are in nats, and conditional on the held-in covariates. Arrays are indexed by column, and
mean nothing at the columns that were not asked for.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from mitables.kernels.jit import Array
from mitables.selection.counting.memory import Stratified
from mitables.selection.problem import RESPONSE, Problem, scan_information

NOISE = 1e-12  # less information than this is rounding


class Scan(NamedTuple):
    """Each column j against some classes C, in strata S."""

    information: Array  # I(j; C | S)
    entropy: Array  # H(j, C, S)


class Pair(NamedTuple):
    """Each column j with one member i, and the class C."""

    conditional: Array  # I(j; C | i)
    joint: Array  # I(i, j; C)
    entropy: Array  # H(i, j, C)


class Measures:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.n = problem.n
        strata = self.stratify(RESPONSE)
        self._held_sum = _n_log_n(strata.totals.sum(axis=0))
        self.class_entropy = self._entropy(_n_log_n(strata.totals))
        self.relevance, with_class = self.scan(strata, problem.candidates)  # I(j; C)
        self.entropy = self.relevance + with_class - self.class_entropy  # H(j)
        self.su = ratio(2 * self.relevance, self.entropy + self.class_entropy)  # SU(j, C)

    def stratify(
        self, response: int, given: Sequence[int] = (), mixed_only: bool = False
    ) -> Stratified:
        return self.problem.counter.stratify(response, [*self.problem.held, *given], mixed_only)

    def scan(self, strata: Stratified, columns: Array) -> Scan:
        scan = Scan(np.zeros(len(self.problem.names)), np.zeros(len(self.problem.names)))
        if columns.size and strata.totals.size:
            scores = scan_information(strata, columns)
            scan.information[columns] = _denoised(scores["deviance"] / (2 * self.n))
            scan.entropy[columns] = self._entropy(scores["cell_terms"])
        return scan

    def pair(self, member: int, columns: Array) -> Pair:
        conditional, entropy = self.scan(self.stratify(RESPONSE, [member]), columns)
        return Pair(conditional, conditional + self.relevance[member], entropy)

    def redundancy(self, member: int, columns: Array) -> Array:
        """I(i; j) for the member i."""
        return self.scan(self.stratify(member), columns).information

    def redundancy_in(self, pair: Pair, member: int) -> Array:
        """I(i; j) again, without another pass."""
        together = pair.joint + pair.entropy - self.class_entropy
        return _denoised(self.entropy[member] + self.entropy - together)

    def symmetric(self, redundancy: Array, member: int) -> Array:
        """SU(i, j) = 2·I(i; j) / (H(i) + H(j))."""
        return ratio(2 * redundancy, self.entropy[member] + self.entropy)

    def synergy(self, pair: Pair) -> Array:
        """I(i, j; C) − I(i; C) − I(j; C)."""
        return _denoised(pair.conditional - self.relevance)

    def gain_ratio(self, columns: Sequence[int]) -> float:
        """I(S; C) / H(S) for the set S."""
        totals = self.stratify(RESPONSE, columns).totals
        entropy = self._entropy(_n_log_n(totals.sum(axis=0)))
        return float((entropy + self.class_entropy - self._entropy(_n_log_n(totals))) / entropy)

    def _entropy(self, n_log_n: Array) -> Array:
        return (self._held_sum - n_log_n) / self.n


def ratio(top: Array, bottom: Array) -> Array:
    """A quotient of informations, in which 0/0 is 0."""
    return top / np.where(bottom > NOISE, bottom, math.inf)


def _denoised(values: Array) -> Array:
    return values * (np.abs(values) > NOISE)


def _n_log_n(counts: Array) -> Array:
    return xlogy(counts, counts).sum()
