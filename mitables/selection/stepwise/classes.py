"""Which classes of the response are alike, as the columns that plainly tell them apart see it."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.selection.problem import RESPONSE, Problem
from mitables.selection.stepwise.screen import Screened

PLAIN = 1e-3  # the chance that any column of noise has a say
LEAST_EXPECTED = 2  # cases; below it a rare level in a rare class would look like evidence
MOST_COLUMNS = 64  # that have a say; weaker ones would change little
# Of K classes in a meaningless order, 1 / (K − 1) of a column's differences lie along it.
LEAST_TREND = 1 / 3
FEWEST_VOTES = 3  # against an order, since one or two columns may well rise and then fall


@dataclass(frozen=True, eq=False)
class Classes:
    is_ordered: bool
    profiles: Array | None = None  # [class, direction], for unordered ones that columns tell apart

    @classmethod
    def of(cls, problem: Problem, columns: Screened) -> "Classes":
        """Numbers lose their order if the columns show them to be mere codes."""
        totals = problem.class_totals
        is_settled = problem.is_ordered and not problem.scales[RESPONSE].may_be_codes
        is_survey = problem.survey is not None  # where χ² says nothing of what is plain
        if is_settled or is_survey or totals.size < 3 or not columns.shapes:
            return cls(problem.is_ordered)
        grams = _plain_differences(problem, columns)
        if not len(grams) or (problem.is_ordered and _follow_the_order(grams, totals)):
            return cls(problem.is_ordered)
        sizes, directions = np.linalg.eigh(grams.sum(axis=0))
        profiles = directions * np.sqrt(sizes.clip(0) / np.maximum(totals, 1e-300)[:, None])
        return cls(is_ordered=False, profiles=profiles)


def _plain_differences(problem: Problem, columns: Screened) -> Array:
    """[column, class, class]: the χ² between the classes, less what noise would give."""
    strata = problem.counter.stratify(RESPONSE, [])
    logs = strata.scan(columns.columns, partial(_log_pvalues, columns))
    strongest = np.argsort(logs, kind="stable")[:MOST_COLUMNS]
    plain = strongest[logs[strongest] < math.log(PLAIN / logs.size)]
    if not plain.size:
        return np.empty((0, 0, 0))
    return strata.scan(columns.columns[plain], partial(_grams, columns))


def _follow_the_order(grams: Array, totals: Array) -> bool:
    """Whether the typical column does, or the strongest do."""
    ranks = np.cumsum(totals) - totals / 2
    trend = (ranks - np.average(ranks, weights=totals)) * np.sqrt(totals)
    along = grams @ trend @ trend / (trend @ trend)
    whole = np.trace(grams, axis1=1, axis2=2)
    share = max(np.mean(along / whole), along.sum() / whole.sum())
    return len(grams) < FEWEST_VOTES or bool(share >= LEAST_TREND)


def _log_pvalues(columns: Screened, counts: Array, block: Array) -> Array:
    residuals, directions = _residuals(columns, counts, block)
    return chi2_log_tail((residuals**2).sum(axis=(1, 2)), directions * (counts.shape[2] - 1))


def _grams(columns: Screened, counts: Array, block: Array) -> Array:
    residuals, directions = _residuals(columns, counts, block)
    totals = counts[0].sum(axis=(0, 2))
    roots = np.sqrt(totals / totals.sum())
    noise = np.diag(totals > 0) - np.outer(roots, roots)
    return residuals.transpose(0, 2, 1) @ residuals - directions[:, None, None] * noise


def _residuals(columns: Screened, counts: Array, block: Array) -> tuple[Array, Array]:
    """Pearson's [column, direction, class], and their number: for each level, or one for a line."""
    tables = counts[..., 0].astype(float)
    cases, totals = tables.sum(axis=2), tables[0].sum(axis=0)
    expected = cases[:, :, None] * totals / totals.sum()
    excess = tables - expected
    residuals = excess / np.sqrt(np.maximum(expected, LEAST_EXPECTED))

    starts = columns.starts[[columns.place[column] for column in block.tolist()]]
    lines = columns.lines[starts[:, None] + np.arange(tables.shape[1])]
    on_scale = ~np.isnan(lines[:, 0])
    scores = _centred(lines[on_scale], cases[on_scale])[:, None]
    variances = np.maximum(scores**2 @ expected[on_scale], LEAST_EXPECTED)
    residuals[on_scale] = 0
    residuals[on_scale, :1] = scores @ excess[on_scale] / np.sqrt(variances)
    return residuals, np.where(on_scale, 1, np.count_nonzero(cases, axis=1) - 1)


def _centred(lines: Array, cases: Array) -> Array:
    """Scores [column, level] within ±1, so that a case counts as it does in a cell."""
    known = np.where(np.isnan(lines), 0, cases)
    lines = np.nan_to_num(lines)
    means = (known * lines).sum(axis=1) / np.maximum(known.sum(axis=1), 1e-300)
    centred = np.where(known > 0, lines - means[:, None], 0)
    return centred / np.maximum(np.abs(centred).max(axis=1, keepdims=True), 1e-300)
