"""The p-value in the legend of a wide table's mosaic, whose variables the data chose."""

from functools import partial

import numpy as np

from mitables.plots import shading
from mitables.tables.table import cells_of
from tests.benchmarks.levels.loglinear import random_terms, sample
from tests.benchmarks.levels.study import Study

NAME = "A wide mosaic's legend"


def legend(rng, effect, shape, n):
    """The margins are uneven. The effect joins the first two variables. Nothing is drawn."""
    log_shares = random_terms(rng, shape, [(axis,) for axis in range(len(shape))], 0.5)
    log_shares += effect * random_terms(rng, shape, [(0, 1)], np.sqrt(80 / n))
    cells = cells_of(sample(rng, n, log_shares))
    chosen = shading._ChosenMargin.of(cells)
    test = shading._margin_test(shading._independence(cells.margin(chosen.axes)))
    return {NAME: shading._paid(test, chosen.choices)}


STUDIES = [
    Study(design, partial(legend, shape=shape, n=n), sparse, covers=[], conservative=[NAME])
    for design, shape, n, sparse in [
        ("2⁸, 20,000 cases", (2,) * 8, 20_000, False),
        ("3⁷, 200 cases", (3,) * 7, 200, True),
    ]
]
