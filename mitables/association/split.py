"""CMI = Int + Par, and a calibrated test of each part."""

from dataclasses import dataclass, replace

import numpy as np

from mitables.association.score import CommonScore
from mitables.inference.independence import (
    NO_OTHER_TABLE,
    WITHHELD,
    MITest,
    Triple,
    independence_test,
)
from mitables.inference.tails import chi2_log_tail
from mitables.kernels.jit import Array
from mitables.models.loglinear.conditional import no_interaction_log_pvalue
from mitables.models.loglinear.estimate import Estimate
from mitables.models.loglinear.layers import Layers
from mitables.summary import in_words

MOST_SEARCHED_LEVELS = 16  # one by one, at each step of the walk


@dataclass(frozen=True, eq=False)
class Split:
    """The three tests, with the fit of [XY][XZ][YZ] that parts them."""

    cmi: MITest
    interaction: MITest
    partial: MITest
    layers: Layers
    fitted: Array  # [stratum, x, y]

    @classmethod
    def of(cls, triple: Triple, method: str, seed: int) -> "Split":
        layers = Layers.of(triple.cells, triple.x, triple.y, triple.z)
        cmi = independence_test(triple, method, 1, seed)
        x, y, z = (in_words(triple.names(axes)) for axes in (triple.x, triple.y, triple.z))
        alike = f"the association of {x} with {y} is the same " + (
            f"at every level of {z}" if z else "throughout"
        )
        unrelated = f"{x} and {y} have no common association" + (f" given {z}" if z else "")
        interaction = replace(
            cmi, null=alike, deviance=0.0, df=0, log_pvalue=0.0, method="untestable"
        )
        interaction, partial = (
            replace(interaction, note=NO_OTHER_TABLE, _association="common"),
            replace(cmi, null=unrelated),
        )
        if cmi.method == WITHHELD:
            interaction = replace(interaction, log_pvalue=cmi.log_pvalue, method=WITHHELD, note="")
        counts = layers.counts
        if len(counts) < 2:
            return cls(cmi, interaction, partial, layers, counts.astype(float))

        design = layers.design(associated=True)
        fit = layers.fit(design)
        fitted, deviance = layers.spread(fit.fitted), min(fit.deviance, cmi.deviance)
        are_cases = triple.cells.origin.are_cases
        if fit.df:
            interaction = replace(interaction, deviance=deviance, df=fit.df)
        if fit.df and are_cases:
            if method == "chi2":
                tail, used = float(chi2_log_tail(deviance, fit.df)), method
            else:
                tail, used = interaction_tail(layers, fit, seed)
            if used != "untestable":
                interaction = replace(interaction, log_pvalue=tail, method=used, note="")

        rank = fit.rank if fit.face.all() else design.rank(np.ones(design.size, bool))
        partial = replace(partial, deviance=cmi.deviance - deviance, df=rank - design.size + cmi.df)
        if cmi.method == "chi2":
            partial = replace(
                partial, log_pvalue=float(chi2_log_tail(partial.deviance, partial.df))
            )
        elif are_cases and partial.df < cmi.df:  # or else Par is the whole of the CMI
            tail = CommonScore(counts, partial.df).log_pvalue(seed)
            partial = replace(partial, log_pvalue=tail, method="score")
        return cls(cmi, interaction, partial, layers, fitted)


def interaction_tail(
    layers: Layers, fit: Estimate, seed: int, sharing: int = 1
) -> tuple[float, str]:
    """Int's log p-value and its method. So many tests are `sharing` one test's budget of draws."""
    if fit.chi2_is_accurate:
        return float(chi2_log_tail(fit.deviance, fit.df)), "chi2"
    counts, fitted = layers.counts, layers.spread(fit.fitted)
    # Int treats its three sides alike, and the walk is quick to search only the first.
    longest = int(np.argmax(counts.shape))
    if counts.shape[longest] > MOST_SEARCHED_LEVELS:
        counts, fitted = (np.ascontiguousarray(x.swapaxes(0, longest)) for x in (counts, fitted))
    walked = no_interaction_log_pvalue(counts, fitted, fit.deviance, seed, sharing)
    return (0.0, "untestable") if walked is None else (walked, "simulated")


def split(triple: Triple, seed: int) -> tuple[MITest, MITest, MITest]:
    """The tests of the conditional information, of its interaction, and of its partial part."""
    parts = Split.of(triple, "auto", seed)
    return parts.cmi, parts.interaction, parts.partial
