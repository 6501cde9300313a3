"""The MI-ratio procedure, as "Feature Selection by Mutual Information" gives it."""

from dataclasses import dataclass
from typing import ClassVar

from mitables.errors import check_choice
from mitables.selection.mir.judge import Judge
from mitables.selection.mir.search import search
from mitables.selection.problem import Outcome, Problem


@dataclass(frozen=True)
class MIR:
    """The MI-ratio procedure of "Feature Selection by Mutual Information", as a `method=`.

    Among the candidates with χ² p < α, it adds the one with the greatest CMI/df. After each entry,
    it deletes the least CMI/df among the insignificant. It controls no error rate. Continuous
    columns are cut by CHAID, as in the paper.

    Parameters
    ----------
    ratio : {"conditional", "joint"}
        The second ranks entrants by joint MI over joint df, as the paper's equation 2.4 does.

    Examples
    --------
    >>> import mitables as mt
    >>> titanic = mt.datasets.load("titanic")
    >>> mt.mi_select("Survived ~ .", titanic, method=mt.MIR("joint")).selected[0]
    'Sex'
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
        return search(problem, Judge(problem, self.ratio == "joint"), description)
