"""The paper's two cycles: select within groups of like columns, and then among the winners."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mitables.kernels.jit import Array
from mitables.selection.counting.memory import at_most
from mitables.selection.problem import Method, Outcome, Problem
from mitables.selection.stepwise.method import Stepwise
from mitables.selection.stepwise.pairs import nominate

MOST_VALUES = 50_000_000  # past this, the columns are grouped on a sample of the cases


def two_cycles(method: Method, problem: Problem, clusters: int) -> Outcome:
    """Every cycle keeps `problem.comparisons`, so the correction counts all the candidates."""
    groups = _group_columns(problem, clusters)
    firsts = [method.select(replace(problem, candidates=group)) for group in groups]
    winners = [column for outcome in firsts for column in outcome.selected]
    if isinstance(method, Stepwise) and method.pairs:  # a pair may span two groups
        winners += nominate(problem).ravel().tolist()
    final = method.select(replace(problem, candidates=np.unique(np.array(winners, np.int64))))

    alternatives = {column: list(rivals) for column, rivals in final.alternatives.items()}
    for outcome in firsts:  # a twin in the same group never reaches the second cycle
        for column in alternatives.keys() & outcome.alternatives.keys():
            twins = [*alternatives[column], *outcome.alternatives[column]]
            alternatives[column] = [t for t in dict.fromkeys(twins) if t not in final.selected]
    cycles = {f"cluster {i + 1}": outcome for i, outcome in enumerate(firsts)}
    cycles["final"] = final
    traces = [outcome.steps.assign(cycle=name) for name, outcome in cycles.items()]
    gains = [outcome.gains for outcome in cycles.values() if outcome.gains]
    return replace(
        final,
        steps=pd.concat([t for t in traces if len(t)] or traces[-1:], ignore_index=True),
        gains=partial(_joined, gains) if gains else None,
        alternatives=alternatives,
        stop_reason=final.stop_reason if winners else "No cluster had a winner.",
        description=f"{final.description}. First within {len(groups)} clusters of columns, and "
        "then among their winners",
    )


def _joined(gains: Sequence[Callable[[], Array]]) -> Array:
    return np.concatenate([each() for each in gains])


def _group_columns(problem: Problem, clusters: int) -> list[Array]:
    """k-means on the standardised codes."""
    from scipy.cluster.vq import kmeans2

    candidates = problem.candidates
    if candidates.size <= clusters:
        return [candidates[i : i + 1] for i in range(candidates.size)]
    columns, most = candidates.tolist(), MOST_VALUES / candidates.size
    sample = at_most(problem.counter, columns, problem.n, most, problem.settings.seed)
    cells = sample.collapse(columns)  # sorted, so that row order cannot matter
    assert cells.weights is not None
    points = cells.codes.astype(np.float32)
    shares = (cells.weights / cells.weights.sum()).astype(np.float32)
    points -= (points @ shares)[:, None]
    points *= np.sqrt(shares)
    points /= np.linalg.norm(points, axis=1, keepdims=True) + np.float32(1e-30)
    seeds = np.random.default_rng(problem.settings.seed).choice(len(points), clusters, False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        labels = kmeans2(points, points[seeds], minit="matrix")[1]
    return [candidates[labels == label] for label in np.unique(labels)]
