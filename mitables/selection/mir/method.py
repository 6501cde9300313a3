"""The MI-ratio procedure, as "Feature Selection by Mutual Information" gives it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mitables.errors import check_choice
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.selection.counting.memory import Counter
from mitables.selection.mir.search import TIE, StratifiedTest, search
from mitables.selection.problem import RESPONSE, Outcome, Problem, information, scan_information


@dataclass(frozen=True)
class MIR:
    """Among the candidates with χ² p < α, add the one with the greatest CMI/df.

    After each entry, delete the least CMI/df among the insignificant. `ratio="joint"` ranks
    entrants by joint MI over joint df, as the paper's equation 2.4 does. It controls no error
    rate. Continuous columns are cut by CHAID, as in the paper.
    """

    ratio: str = "conditional"

    name: ClassVar[str] = "mir"
    default_bins: ClassVar[str] = "chaid"
    reads_numbers: ClassVar[bool] = False
    needs_rows: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_choice("ratio", self.ratio, ("conditional", "joint"))

    def select(self, problem: Problem) -> Outcome:
        problem.origin.check_tests('method="mir"')
        description = (
            f"the paper's MI ratio ({self.ratio} MI over its df), with χ² tests at "
            f"{problem.settings.alpha:g}. It controls no error rate: expect false features"
        )
        return search(problem, _RatioJudge(problem, self.ratio == "joint"), description)


class _RatioJudge:
    def __init__(self, problem: Problem, joint: bool) -> None:
        self._problem, self._joint = problem, joint
        self.log_level = math.log(problem.settings.alpha)

    def best(self, given: Sequence[int], columns: Array) -> tuple[StratifiedTest | None, list[int]]:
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
    return StratifiedTest(
        column, deviance, int(df), log_pvalue, "chi2", rank=-deviance / max(df, 1)
    )
