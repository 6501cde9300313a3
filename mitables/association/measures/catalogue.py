"""The measures by name: what each needs of a table, its formula and its interval."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from mitables.association.measures import formulas, limits
from mitables.association.measures.formulas import Formula, total, variance
from mitables.kernels.jit import Array
from mitables.tables import fourfold
from mitables.tables.fourfold import Limits


class Estimates(NamedTuple):
    """A figure for each table. The standard error of a ratio is that of its log."""

    estimate: Array
    std_error: Array
    conf_low: Array
    conf_high: Array

    @classmethod
    def alone(cls, estimate: Array) -> "Estimates":
        return cls(estimate, *np.full((3, *np.shape(estimate)), np.nan))


@dataclass(frozen=True)
class Measure:
    label: str
    formula: Formula  # of the log, for a ratio
    limits: Callable[[Array, float], Limits]
    is_ratio: bool = False

    @np.errstate(invalid="ignore")
    def of(self, counts: Array, level: float, are_cases: bool) -> Estimates:
        """From counts shaped [table, x, y]."""
        n = total(counts)
        value = self.formula(counts / n)
        estimate = value.estimate[:, 0, 0]
        estimate = np.exp(estimate) if self.is_ratio else np.minimum(estimate, 1)
        if not are_cases:
            return Estimates.alone(estimate)
        error = np.sqrt(variance(counts / n, value.gradient) / n)[:, 0, 0]
        low, high = self.limits(counts, level)
        return Estimates(estimate, error, np.minimum(low, estimate), np.maximum(high, estimate))


def _scored(label: str, formula: Formula) -> Measure:
    return Measure(label, formula, partial(limits.score_limits, formula))


FOURFOLD = {
    "odds_ratio": Measure("odds ratio", formulas.log_odds_ratio, fourfold.odds_ratio_limits, True),
    "risk_ratio": Measure("risk ratio", formulas.log_risk_ratio, fourfold.risk_ratio_limits, True),
    "risk_difference": Measure(
        "risk difference", formulas.risk_difference, fourfold.risk_difference_limits
    ),
}
ORDINAL = {
    "gamma": _scored("gamma", formulas.gamma),
    "tau_b": _scored("Kendall's tau-b", formulas.tau_b),
    "somers_d": _scored("Somers' d", formulas.somers_d),
}
NOMINAL = {
    "cramers_v": Measure("Cramér's V", formulas.cramers_v, limits.cramers_v_limits),
    "uncertainty": Measure(
        "uncertainty coefficient", formulas.uncertainty, limits.uncertainty_limits
    ),
}
AGREEMENT = {
    "kappa": _scored("kappa", formulas.kappa),
    "weighted_kappa": _scored("weighted kappa", formulas.weighted_kappa),
}
MEASURES = FOURFOLD | ORDINAL | NOMINAL | AGREEMENT
