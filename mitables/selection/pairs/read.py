"""`mi_pairs`: screen all the pairs, and test the best."""

import numpy as np
import pandas as pd

from mitables.data.intervals import BinRules
from mitables.data.read import load
from mitables.data.source import Freq
from mitables.errors import FormulaError, check_choice, check_whole
from mitables.progress import Progress
from mitables.results import recorded
from mitables.selection.pairs.result import Pairs, Scan
from mitables.selection.pairs.scan import best_pairs, log_pair_count
from mitables.selection.pairs.tester import PairTester
from mitables.selection.plan import Plan
from mitables.selection.prepare import prepare
from mitables.selection.problem import RESPONSE, Settings
from mitables.simulated import pvalue_from_log, with_errors
from mitables.tables.table import Data

# By interaction, at least so many are tested, since the screen's order is only roughly right.
LEAST_TESTED = 20


@recorded
def mi_pairs(
    formula: str,
    data: Data,
    *,
    top: int = 100,
    by: str = "interaction",
    bins: BinRules = "quantile",
    na: str = "level",
    freq: Freq = None,
    seed: int = 0,
    progress: bool = True,
) -> Pairs:
    """Find the pairs of columns that interact on the response, or that tell the most about it.

    Every pair is screened, and the best are tested: levels as by `two_step_test`, and numbers
    against a logit in which each has a curve of its own.

    Parameters
    ----------
    formula : str
        The response and the candidates, as `"y ~ ."`.
    data : data frame or Table
        Cases, or counts.
    top : int
        How many pairs to return.
    by : {"interaction", "joint"}
        Rank by the interaction's p-value, or by the joint G² for its df.
    bins : str, int, list or dict
        How to cut numbers, as in `mi_select`. The default is at their tertiles.
    na : {"level", "drop", "raise"}
        What to do with a missing candidate.
    freq : str or False, optional
        The column of counts.
    seed : int
        For the p-values of sparse tables, which are simulated.
    progress : bool
        Show a bar once the call has run for two seconds.

    Returns
    -------
    Pairs
        `deviance`, `df` and `pvalue` test the interaction of `first` with `second`, and
        `adjusted_pvalue` allows for the number of pairs. Where the table is sparse, or a column
        is binned, `pvalue` is not the χ² tail of `deviance`: it is simulated, and has a
        `pvalue_error`, or it is from the score. `joint_deviance`, `joint_df` and `mi` (nats)
        measure all that the pair tells.

    Examples
    --------
    >>> import mitables as mt
    >>> mt.mi_pairs("Survived ~ .", mt.datasets.load("titanic"), top=1).iloc[0, :2].tolist()
    ['Class', 'Sex']
    """
    check_whole("top", top)
    check_choice("by", by, ("interaction", "joint"))
    with Progress(progress) as bar:
        settings = Settings.of(alpha=0.05, k=None, seed=seed)._replace(progress=bar)
        plan = Plan.of(formula, data, freq, bins, "quantile", na)
        if plan.query.given:
            raise FormulaError(f"mi_pairs takes no | part, as {formula!r} has. Leave it out.")
        dataset = load(plan.query, na)
        prepared = prepare(plan, dataset, settings)
        problem = prepared.problem
        tester = PairTester(prepared, dataset)
        if by == "joint":
            found, tests = tester.all(best_pairs(problem, top, joint=True))
        else:
            found, tests = tester.best(best_pairs(problem, max(top, LEAST_TESTED)), top)
    first, second = found["first"], found["second"]
    log_pvalues = np.array([test.log_pvalue for test in tests])
    log_cost = problem.log_choices[first] + problem.log_choices[second] + log_pair_count(problem)
    pairs = pd.DataFrame(
        {
            "first": [problem.names[column] for column in first],
            "second": [problem.names[column] for column in second],
            "deviance": np.array([test.deviance for test in tests]),
            "df": np.array([test.df for test in tests], int),
            "pvalue": np.exp(log_pvalues),
            "adjusted_pvalue": np.exp(np.minimum(log_pvalues + log_cost, 0)),
            "joint_deviance": found["joint_deviance"],
            "joint_df": found["joint_df"].astype(int),
            "mi": found["joint_deviance"] / (2 * problem.n),
        }
    )
    if not problem.origin.are_cases:
        pairs[["pvalue", "adjusted_pvalue"]] = np.nan
    pairs = with_errors(pairs, [pvalue_from_log(test.log_pvalue) for test in tests])
    return Pairs.of(pairs, Scan(problem.names[RESPONSE], by, problem.n, problem.origin))
