"""CMI = Int + Par, and a calibrated test of each part."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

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
from mitables.models.loglinear.layers import Layers
from mitables.summary import in_words

MOST_SEARCHED_LEVELS = 16  # one by one, at each step of the walk


class Tail(NamedTuple):
    log_pvalue: float
    method: str


@dataclass(frozen=True, eq=False)
class CommonFit:
    """The fit of [XY][XZ][YZ], in which X and Y have one association. Its deviance is Int."""

    triple: Triple
    layers: Layers
    fitted: Array  # [stratum, x, y]
    deviance: float = 0.0
    df: int = 0
    suits_chi2: bool = True

    @classmethod
    def of(cls, triple: Triple) -> "CommonFit":
        layers = Layers.of(triple.cells, triple.x, triple.y, triple.z)
        if len(layers.counts) < 2:
            return cls(triple, layers, layers.counts.astype(float))
        fit = layers.fit(layers.design(associated=True))
        fitted = layers.spread(fit.fitted)
        return cls(triple, layers, fitted, fit.deviance, fit.df, fit.chi2_is_accurate)

    @property
    def nominal_df(self) -> int:
        """What `df` would be if no fitted count had vanished."""
        if self.fitted[self.layers.live].all() or len(self.fitted) < 2:
            return self.df
        design = self.layers.design(associated=True)
        return design.size - design.rank(np.ones(design.size, bool))

    @property
    def textbook_log_pvalue(self) -> float:
        return float(chi2_log_tail(self.deviance, self.df))

    def tail(
        self, seed: int, method: str = "auto", *, sharing: int = 1, rival: float = 0.0
    ) -> Tail:
        """Int's p-value. So many tests are `sharing` one test's budget of draws.

        One that is clearly below the p-value of a `rival` is left rough.
        """
        if not self.triple.cells.origin.are_cases:
            return Tail(math.nan, WITHHELD)
        if not self.df:
            return Tail(0.0, "untestable")
        if method == "chi2" or self.suits_chi2:
            return Tail(self.textbook_log_pvalue, "chi2")
        # Int treats its three sides alike, and the walk is quick to search only the first.
        shape = self.fitted.shape
        first = int(np.argmax(shape)) if max(shape) > MOST_SEARCHED_LEVELS else 0
        counts = np.ascontiguousarray(self.layers.counts.swapaxes(0, first))
        fitted = np.ascontiguousarray(self.fitted.swapaxes(0, first))
        walked = no_interaction_log_pvalue(counts, fitted, self.deviance, seed, sharing, rival)
        return Tail(0.0, "untestable") if walked is None else Tail(walked, "simulated")


@dataclass(frozen=True, eq=False)
class Split:
    """The three tests, with the fit that parts them."""

    cmi: MITest
    interaction: MITest
    partial: MITest
    common: CommonFit

    @classmethod
    def of(cls, triple: Triple, method: str, seed: int) -> "Split":
        common = CommonFit.of(triple)
        return cls.of_fit(common, common.tail(seed, method), method, seed)

    @classmethod
    def of_fit(cls, common: CommonFit, tail: Tail, method: str, seed: int) -> "Split":
        """Where the `tail` of Int is known already."""
        triple = common.triple
        cmi = independence_test(triple, method, 1, seed)
        x, y, z = (in_words(triple.names(axes)) for axes in (triple.x, triple.y, triple.z))
        where = f"at every level of {z}" if z else "throughout"
        interaction = replace(
            cmi,
            null=f"the association of {x} with {y} is the same {where}",
            deviance=min(common.deviance, cmi.deviance),
            df=common.df,
            log_pvalue=tail.log_pvalue,
            method=tail.method,
            note=NO_OTHER_TABLE if tail.method == "untestable" else "",
            _association="common",
        )
        given = f" given {z}" if z else ""
        partial = replace(
            cmi,
            null=f"{x} and {y} have no common association{given}",
            deviance=cmi.deviance - interaction.deviance,
            df=cmi.df - common.nominal_df,
        )
        if cmi.method == "chi2":
            log_pvalue = float(chi2_log_tail(partial.deviance, partial.df))
            partial = replace(partial, log_pvalue=log_pvalue)
        elif cmi.origin.are_cases and partial.df < cmi.df:  # or else Par is the whole of the CMI
            log_pvalue = CommonScore(common.layers.counts, partial.df).log_pvalue(seed)
            partial = replace(partial, log_pvalue=log_pvalue, method="score")
        return cls(cmi, interaction, partial, common)
