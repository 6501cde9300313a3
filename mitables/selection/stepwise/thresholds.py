"""The level that the k-th feature must pass, under each kind of error control."""

import math
from typing import NamedTuple

ERRORS = ("fwer", "fdr")


class Thresholds(NamedTuple):
    error: str
    alpha: float
    candidates: int

    def log_level(self, k: int) -> float:
        """Holm's, for any false feature at all; or a step-down rule for their share."""
        alpha, m = self.alpha, max(self.candidates, k)
        if self.error == "fwer":
            return math.log(alpha / (m + 1 - k))
        return math.log(k * alpha / (m + 1 - k * (1 - alpha)))

    def __str__(self) -> str:
        if self.error == "fwer":
            return f"the chance of any false feature is held to {self.alpha:g}"
        return f"the expected share of false features is held to {self.alpha:g}"
