"""The tests of the MI-ratio procedure."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.selection.counting.memory import Counter
from mitables.selection.problem import RESPONSE, TIE, Problem, information, scan_information


class StratifiedTest(NamedTuple):
    """One column against the response, given some others."""

    column: int
    deviance: float
    df: int
    log_pvalue: float
    rank: float  # less is stronger

    def beats(self, other: "StratifiedTest") -> bool:
        if math.isclose(self.rank, other.rank, rel_tol=TIE):
            return self.column < other.column
        return self.rank < other.rank


class Judge:
    """Tests by χ², and ranks by information for each df."""

    def __init__(self, problem: Problem, joint: bool) -> None:
        self._problem = problem
        self._joint = joint
        self.log_level = math.log(problem.settings.alpha)

    def best(self, given: Sequence[int], columns: Array) -> tuple[StratifiedTest | None, list[int]]:
        """The strongest significant column, and all that are significant, strongest first."""
        problem = self._problem
        strata = problem.counter.stratify(RESPONSE, given, mixed_only=not self._joint)
        scores = scan_information(strata, columns, problem.settings.progress)
        deviance, df = scores["deviance"], scores["df"]
        log_pvalue = chi2_log_tail(deviance, df)
        ratio = deviance / np.maximum(df, 1)
        if self._joint:
            by_stratum = np.ascontiguousarray(strata.totals.T)[None, :, :, None]
            explained = information(by_stratum, problem.class_totals[:, None].copy())["deviance"]
            joint_df = (scores["occupied"] - 1) * (np.count_nonzero(problem.class_totals) - 1)
            ratio = (explained + deviance) / joint_df
        passing = np.flatnonzero(log_pvalue < self.log_level)
        if not passing.size:
            return None, []
        i = passing[np.argmax(ratio[passing] >= ratio[passing].max() * (1 - TIE))]
        contenders = columns[passing[np.argsort(-ratio[passing], kind="stable")]].tolist()
        return _evidence(int(columns[i]), deviance[i], df[i]), contenders

    def weigh(self, counter: Counter, column: int, given: Sequence[int]) -> StratifiedTest:
        scores = scan_information(counter.stratify(RESPONSE, given), np.array([column]))
        return _evidence(column, scores["deviance"].item(), scores["df"].item())


def _evidence(column: int, deviance: float, df: float) -> StratifiedTest:
    log_pvalue = float(chi2_log_tail(deviance, df))
    return StratifiedTest(column, deviance, int(df), log_pvalue, rank=-deviance / max(df, 1))
