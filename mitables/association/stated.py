"""The invariant Pythagorean law: a stated association, scaled to the observed margins."""

from typing import Any

import numpy as np
import pandas as pd

from mitables.errors import DataError, MitablesError, listing
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.models.loglinear.conditional import stated_association_log_pvalue
from mitables.models.loglinear.estimate import Estimate
from mitables.models.loglinear.layers import Layers
from mitables.tables.cells import Cells
from mitables.tables.levels import level_codes
from mitables.tables.table import Table, cells_of


def read_association(
    cells: Cells, x: int, y: int, odds_ratio: Any, against: Any
) -> tuple[Array, str]:
    """An X × Y table with the stated odds ratios, and the statement in words."""
    if odds_ratio is not None and against is not None:
        raise MitablesError("Pass either odds_ratio or against, not both.")
    pair = cells.margin([x, y])
    (first, second), counts = pair.names, pair.dense()
    if against is None:
        pattern = _with_odds_ratios(odds_ratio, pair)
        value = f"{float(odds_ratio):g}" if np.ndim(odds_ratio) == 0 else "as stated"
        return pattern, f"{_ratios_in_words(pair)} is {value}"
    pattern = _aligned(against, pair)
    if (clashes := np.argwhere((pattern == 0) & (counts > 0))).size:
        i, j = clashes[0]
        raise DataError(
            f"against is zero where {first} is {pair.scales[0].levels[i]!r} and {second} is "
            f"{pair.scales[1].levels[j]!r}, but the data have cases there. Make it positive."
        )
    return pattern / pattern.max(), f"{first} and {second} are associated as in the stated table"


def _ratios_in_words(pair: Cells) -> str:
    outcome, factor = pair.names
    if pair.shape != (2, 2):
        return (
            f"every local odds ratio of {outcome} and {factor}, of each level against the one "
            "before,"
        )
    (_, event), (baseline, other) = (scale.levels for scale in pair.scales)
    return f"the odds ratio of {outcome} = {event}, for {factor} = {other} against {baseline},"


def _with_odds_ratios(odds_ratio: Any, pair: Cells) -> Array:
    shape = tuple((pair.sizes - 1).tolist())
    try:
        ratios = np.asarray(odds_ratio, float)
        ratios = np.full(shape, ratios) if ratios.ndim == 0 else ratios.reshape(shape)
    except (TypeError, ValueError):
        raise MitablesError(
            f"odds_ratio must be one number, or the {shape[0]} × {shape[1]} local odds ratios of "
            f"{listing(pair.names)}, not {odds_ratio!r}."
        ) from None
    if not (np.isfinite(ratios) & (ratios > 0)).all():
        raise MitablesError(f"odds_ratio must be positive and finite, not {odds_ratio!r}.")
    logs = np.pad(np.log(ratios).cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    logs -= logs.mean(axis=0) + logs.mean(axis=1, keepdims=True) - logs.mean()
    if np.ptp(logs) > 200:
        raise MitablesError(f"odds_ratio={odds_ratio!r} is too extreme. Choose one nearer to 1.")
    return np.exp(logs)


def _aligned(against: Any, pair: Cells) -> Array:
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


def project(layers: Layers, cells: Cells, x: int, y: int, pattern: Array) -> Estimate:
    """The pattern, scaled to the margins of each stratum."""
    used = np.ix_(cells.codes[x, layers.examples[1]], cells.codes[y, layers.examples[2]])
    return layers.fit(layers.design(associated=False), pattern[used])


def stated_fit(
    cells: Cells, x: int, y: int, z: list[int], pattern: Array, method: str, seed: int
) -> tuple[float, int, float, str]:
    """G² against the pattern, its df, the log of its p-value, and how that was found."""
    layers = Layers.of(cells, [x], [y], z)
    if layers.counts.size == 0:
        return 0.0, 0, 0.0, "untestable"
    fit, tail = project(layers, cells, x, y, pattern), None
    if fit.df and (method == "chi2" or fit.chi2_is_accurate):
        return fit.deviance, fit.df, float(chi2_log_tail(fit.deviance, fit.df)), "chi2"
    if fit.df:
        fitted = layers.spread(fit.fitted)
        tail = stated_association_log_pvalue(layers.counts, fitted, fit.deviance, seed)
    return fit.deviance, fit.df, tail or 0.0, "untestable" if tail is None else "simulated"
