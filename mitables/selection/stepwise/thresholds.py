"""The level that the k-th feature must pass, under each kind of error control."""

import math
from typing import NamedTuple

ERRORS = ("fwer", "fdr")


class Thresholds(NamedTuple):
    error: str
    alpha: float
    candidates: int

    def log_level(self, k: int, companions: int = 0) -> float:
        """Holm's, for any false feature at all; or an adaptive rule for their share.

        The `companions` that enter with the k-th dilute that share, but until they are in they
        are no evidence that fewer of the candidates are null.
        """
        alpha, m = self.alpha, max(self.candidates, k)
        if self.error == "fwer":
            return math.log(alpha / (m + 1 - k))
        return math.log((k + companions) * alpha / (m + 1 - k * (1 - alpha)))

    def __str__(self) -> str:
        if self.error == "fwer":
            return f"the chance of any false feature is held to {self.alpha:g}"
        return f"the expected share of false features is held to {self.alpha:g}"
