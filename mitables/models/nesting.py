"""Whether two regressions are of the same cases, and one lies within the other."""

import math

import numpy as np

from mitables.design.aliasing import independent_columns
from mitables.errors import MitablesError, listing
from mitables.kernels.jit import Array
from mitables.models.conditional.sample import MatchedSample
from mitables.models.editing import RightSide
from mitables.models.maximum import Family, Maximum
from mitables.models.sample import Sample
from mitables.summary import counted
from mitables.tables.cells import number_rows


def check_same_cases(first: Sample, other: Sample, number: int) -> None:
    models = f"Models 1 and {number}"
    if first.response.name != other.response.name:
        raise MitablesError(
            f"{models} are of different responses, {first.response.name!r} and "
            f"{other.response.name!r}, so no test compares them. Give both the same."
        )
    if not math.isclose(first.n, other.n, rel_tol=1e-12):
        raise MitablesError(
            f"{models} are not on the same rows: one has {counted(first.n, 'case')} and the other "
            f"{counted(other.n, 'case')}. {_remedy(first, other)}"
        )
    if len({each.given for each in (first, other) if isinstance(each, MatchedSample)}) > 1:
        raise MitablesError(f"{models} are given different strata. Write the same after each |.")
    if first.survey and other.survey and not np.array_equal(first.row_weights, other.row_weights):
        raise MitablesError(f"{models} differ in their weights or rows. {_remedy(first, other)}")
    if first.classes != other.classes:
        raise MitablesError(
            f"{models} are of different responses: the classes of {first.response.name!r} differ, "
            "or their order does. Give both the same data and bins."
        )


def is_nested(smaller: Sample, deviance: float, larger: Sample, family: Family) -> bool:
    """Whether `larger` can fit all that `smaller` can, whose deviance this is."""
    if _are_aligned(smaller, larger):
        return _spans(larger, smaller)
    # Lazy frames give each fit cells of its own. They hold the same cases if they give one fit.
    inner, outer = RightSide.of(smaller.design), RightSide.of(larger.design)
    inner_terms, outer_terms = (set(map(frozenset, side.terms)) for side in (inner, outer))
    if outer_terms < inner_terms:
        return False
    is_alike = inner.offsets == outer.offsets and inner.intercept <= outer.intercept
    if is_alike and inner_terms <= outer_terms:
        design = larger.design.with_terms(larger.places(inner))
        if math.isclose(larger.maximum(design, family).deviance, deviance, rel_tol=1e-9):
            return True
    elif smaller.is_lazy or larger.is_lazy:
        raise MitablesError(
            f"{smaller.design.formula} and {larger.design.formula} are not nested term by term, "
            "and a lazy frame has no rows to match. Collect it, or compare their aic or bic."
        )
    raise MitablesError(f"The models are not on the same rows. {_remedy(smaller, larger)}")


def on_patterns_of(
    larger: Sample, smaller: Sample, fit: Maximum, family: Family
) -> tuple[Maximum, Array | slice]:
    """The fit of a nested sample, and its pattern for each of the larger's."""
    if smaller is larger:
        return fit, slice(None)
    if not _are_aligned(smaller, larger):
        design = larger.design.with_terms(larger.places(RightSide.of(smaller.design)))
        return larger.maximum(design, family), slice(None)
    used = np.flatnonzero(larger.row_weights)
    within = np.empty(len(larger.patterns.counts), np.int64)
    within[larger.patterns.of_row[used]] = smaller.patterns.of_row[used]
    return fit, within


def _remedy(first: Sample, other: Sample) -> str:
    gaps = list(dict.fromkeys(first.incomplete_columns + other.incomplete_columns))
    if not gaps:
        return "Fit both to the same data."
    return f"There are missing values in {listing(gaps)}: fit both to data.dropna(subset={gaps!r})."


def _are_aligned(first: Sample, other: Sample) -> bool:
    if first.index is None or other.index is None:
        same_labels = first.index is other.index
    else:
        same_labels = first.index.equals(other.index)
    return (
        same_labels
        and np.array_equal(first.response.classes, other.response.classes)
        and np.array_equal(first.row_weights, other.row_weights)
    )


def _spans(larger: Sample, smaller: Sample) -> bool:
    """By the columns themselves, so that x is within ns(x, df = 3) and C(x)."""
    used = np.flatnonzero(larger.row_weights)
    keys = [sample.patterns.of_row[used].astype(np.uint32) for sample in (larger, smaller)]
    _, examples = number_rows(keys, used.size)
    outer, inner = (sample.rows.take(used[examples]) for sample in (larger, smaller))
    shift = np.zeros(examples.size)
    shift += 0 if inner.offset is None else inner.offset
    shift -= 0 if outer.offset is None else outer.offset
    both = np.column_stack([larger.design.matrix(outer), smaller.design.matrix(inner), shift])
    return not independent_columns(both)[larger.design.width :].any()
