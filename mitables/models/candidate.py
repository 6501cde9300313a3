"""A model as the building of models sees it, and the test of one against another."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Generic, NamedTuple, Self, TypeVar

from mitables.data.source import Origin
from mitables.inference.rao_scott import RAO_SCOTT, RaoScott
from mitables.inference.tails import chi2_log_tail

T = TypeVar("T")


class ModelTest(NamedTuple):
    deviance: float
    df: int
    pvalue: float
    method: str

    @classmethod
    def without_pvalue(cls, deviance: float, df: int, reason: str = "untestable") -> "ModelTest":
        return cls(deviance, df, math.nan, reason)

    @classmethod
    def by_chi2(cls, deviance: float, df: int) -> "ModelTest":
        return cls(deviance, df, math.exp(chi2_log_tail(deviance, df)), "chi2")

    @classmethod
    def of_survey(cls, deviance: float, df: int, test: RaoScott | None) -> "ModelTest":
        if test is None:
            return cls.without_pvalue(deviance, df)
        return cls(deviance, df, math.exp(test.log_pvalue), RAO_SCOTT)


class Figures(NamedTuple):
    residual_deviance: float
    residual_df: float
    aic: float
    bic: float


class Candidate(ABC, Generic[T]):
    """A model among others on the same data, which differ by terms of type T."""

    @property
    @abstractmethod
    def key(self) -> Hashable:
        """Equal for equal models."""

    @property
    @abstractmethod
    def description(self) -> str: ...

    @property
    @abstractmethod
    def origin(self) -> Origin: ...

    @property
    @abstractmethod
    def figures(self) -> Figures: ...

    @abstractmethod
    def __contains__(self, term: T) -> bool: ...

    @abstractmethod
    def label(self, term: T) -> str: ...

    @abstractmethod
    def droppable(self) -> list[T]: ...

    @abstractmethod
    def addable(self) -> list[T]: ...

    @abstractmethod
    def changed(self, term: T) -> Self:
        """The model without this term if it has it, and otherwise with it."""

    @abstractmethod
    def is_within(self, other: Self) -> bool: ...

    @abstractmethod
    def test(self, larger: Self, by_chi2: bool = False) -> ModelTest:
        """The fall in deviance, and its test. With `by_chi2`, however few the cases are."""
