"""What a selection keeps of its data: the response, those held in, and the features."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from mitables.binning.bins import Bins
from mitables.data.encode import Encoded
from mitables.data.survey import Sampling
from mitables.formula.expressions import Variable
from mitables.kernels.jit import Array
from mitables.tables.cells import Cells


class KeptRows(NamedTuple):
    """With no variable binned but the response."""

    encoded: Encoded
    weights: Array | None
    labels: pd.Index | None = None  # of the user's row that each came from
    share: float = 1.0  # of the cases, where there were too many to bring into memory


@dataclass(frozen=True, eq=False)
class Kept:
    variables: tuple[Variable, ...]
    rows: KeptRows
    cells: Cells  # as binned
    bins: Bins
    is_ordered: bool  # whether the response was taken to be
    matched: int | None  # the place of the variable whose strata are conditioned on
    survey: Sampling | None
    asked_for: frozenset[Hashable]  # the variables whose bins the user chose
