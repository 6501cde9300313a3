"""The invariant Pythagorean law: a stated association, scaled to the observed margins."""

import math
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mitables.errors import DataError, MitablesError, listing
from mitables.inference.independence import NO_OTHER_TABLE, WITHHELD, MITest, Triple
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.models.loglinear.conditional import stated_association_log_pvalue
from mitables.models.loglinear.estimate import Estimate
from mitables.models.loglinear.layers import Layers
from mitables.summary import in_words
from mitables.tables.cells import Cells
from mitables.tables.levels import level_codes
from mitables.tables.odds import scale_order
from mitables.tables.table import Table, cells_of

Tabular: TypeAlias = Table | pd.DataFrame | ArrayLike
MOST_LOG_RANGE = 200  # of a pattern, so that products of its cells neither overflow nor vanish


class Stated(NamedTuple):
    pattern: Array  # an X × Y table that has the stated odds ratios
    words: str


def read_association(
    triple: Triple, odds_ratio: ArrayLike | None, against: Tabular | None
) -> Stated | None:
    """None if neither states one, which leaves independence."""
    if odds_ratio is not None and against is not None:
        raise MitablesError("Pass either odds_ratio or against, not both.")
    if odds_ratio is not None:
        return with_odds_ratios(triple, odds_ratio)
    if against is None:
        return None
    pair = triple.cells.margin(triple.pair())
    (first, second), counts = pair.names, pair.dense()
    pattern = _aligned(against, pair)
    if (clashes := np.argwhere((pattern == 0) & (counts > 0))).size:
        i, j = clashes[0]
        raise DataError(
            f"against is zero where {first} is {pair.scales[0].levels[i]!r} and {second} is "
            f"{pair.scales[1].levels[j]!r}, but the data have cases there. Make it positive."
        )
    words = f"{first} and {second} are associated as in the stated table"
    return Stated(pattern / pattern.max(), words)


def with_odds_ratios(triple: Triple, odds_ratio: ArrayLike) -> Stated:
    """They are of the levels that have cases, in the order of `Table.odds_ratios`."""
    pair = triple.cells.margin(triple.pair())
    rows, columns = map(scale_order, pair.scales, map(np.unique, pair.codes))
    ratios = _local_ratios(odds_ratio, (rows.size - 1, columns.size - 1), pair)
    logs = np.pad(np.log(ratios).cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    logs -= logs.mean(axis=0) + logs.mean(axis=1, keepdims=True) - logs.mean()
    if np.ptp(logs) > MOST_LOG_RANGE:
        raise MitablesError(f"odds_ratio={odds_ratio!r} is too extreme. Choose one nearer to 1.")
    pattern = np.ones(pair.shape)
    pattern[np.ix_(rows, columns)] = np.exp(logs)
    value = f"{np.asarray(odds_ratio, float):g}" if np.ndim(odds_ratio) == 0 else "as stated"
    return Stated(pattern, f"{_ratios_in_words(pair, rows, columns)} is {value}")


def _ratios_in_words(pair: Cells, rows: Array, columns: Array) -> str:
    outcome, factor = pair.names
    if (rows.size, columns.size) != (2, 2):
        return (
            f"every local odds ratio of {outcome} and {factor}, of each level against the one "
            "before,"
        )
    event = pair.scales[0].levels[rows[1]]
    baseline, other = (pair.scales[1].levels[code] for code in columns)
    return f"the odds ratio of {outcome} = {event}, for {factor} = {other} against {baseline},"


def _local_ratios(odds_ratio: ArrayLike, shape: tuple[int, int], pair: Cells) -> Array:
    """From one number, a list of them row by row, or their matrix."""
    try:
        given = np.asarray(odds_ratio, float)
        is_list = given.ndim > 0 and given.size == max(given.shape)
        ratios = np.broadcast_to(given.reshape(shape) if is_list else given, shape)
    except (TypeError, ValueError):
        raise MitablesError(
            f"odds_ratio must be one number, or the {shape[0]} × {shape[1]} local odds ratios of "
            f"{listing(pair.names)} (by their levels that have cases), not {odds_ratio!r}."
        ) from None
    if not (np.isfinite(ratios) & (ratios > 0)).all():
        raise MitablesError(f"odds_ratio must be positive and finite, not {odds_ratio!r}.")
    return ratios


def _aligned(against: Tabular, pair: Cells) -> Array:
    """The stated table in the data's order: by labels if it has them, or else as it stands."""
    if not isinstance(against, Table | pd.DataFrame):
        return Table(against, Table(pair).levels).to_numpy().astype(float)
    if isinstance(against, pd.DataFrame):
        names = list(pair.names)
        if against.index.name == names[1] or against.columns.name == names[0]:
            against = against.T
        against = Table(against, dict(zip(names, against.axes, strict=True)))
    stated = cells_of(against.margin(*pair.names))
    places = [
        level_codes(name, theirs, ours.levels)
        for name, ours, theirs in zip(pair.names, pair.scales, stated.scales, strict=True)
    ]
    return stated.dense()[np.ix_(*places)].astype(float)


def project(layers: Layers, triple: Triple, pattern: Array) -> Estimate:
    """The pattern, scaled to the margins of each stratum."""
    (x, y), codes = triple.pair(), triple.cells.codes
    _, of_rows, of_columns = layers.examples
    used = np.ix_(codes[x, of_rows], codes[y, of_columns])
    return layers.fit(layers.design(associated=False), pattern[used])


def stated_test(triple: Triple, stated: Stated, method: str, seed: int) -> MITest:
    """G² against the pattern, once that is scaled to each stratum."""
    cells = triple.cells
    given = f" at every level of {in_words(triple.names(triple.z))}" if triple.z else ""
    test = MITest(
        stated.words + given,
        deviance=0.0,
        df=0,
        log_pvalue=0.0,
        n=cells.n,
        method="untestable",
        origin=cells.origin,
        _triple=triple,
        _association=stated.pattern,
    )
    layers = Layers.of(cells, triple.x, triple.y, triple.z)
    fit = project(layers, triple, stated.pattern) if layers.counts.size else None
    if fit is not None:
        test = replace(test, deviance=fit.deviance, df=fit.df)
    if not cells.origin.are_cases:
        return replace(test, log_pvalue=math.nan, method=WITHHELD)
    if fit is not None and fit.df:
        if method == "chi2" or fit.chi2_is_accurate:
            log_pvalue = float(chi2_log_tail(fit.deviance, fit.df))
            return replace(test, log_pvalue=log_pvalue, method="chi2")
        fitted = layers.spread(fit.fitted)
        walked = stated_association_log_pvalue(layers.counts, fitted, fit.deviance, seed)
        if walked is not None:
            return replace(test, log_pvalue=walked, method="simulated")
    return replace(test, note=NO_OTHER_TABLE)
