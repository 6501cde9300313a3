"""Small boosted trees on bytes, which stop once they gain no more than noise would."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from mitables.kernels import trees
from mitables.kernels.jit import Array

MOST_TREES = 40
RATE = 0.5
# What a fork must gain, in χ², beyond the price of choosing its column. Noise seldom pays the
# first. Once there is something to predict, missing it costs more than fitting some noise.
FIRST_PRICE = 14
LATER_PRICE = 4
LEAST_GAIN = 0.003  # of the variance, for a later tree: on many cases, trifles are significant
# An interaction shows nothing at a tree's root, so the first forks are also forced on seeds. Of
# any three among four seeds, one of these openings has two.
OPENINGS = ((), (0,), (1, 2), (0, 3))
FORCED_SHARES = (0.5, 0.25, 0.75, 0.1, 0.9, 0.4, 0.6)  # of the cases below each forced fork in turn


@dataclass(frozen=True, eq=False)
class Trees:
    forks: Array  # [tree, fork]: the column that it reads, or -1
    goes_right: Array  # [tree, fork, byte]
    leaves: Array  # [tree, leaf]

    def predict(self, codes: Array, out: Array) -> None:
        out[:] = 0
        trees.add_trees(codes, self.forks, self.goes_right, self.leaves, out)


@dataclass(frozen=True, eq=False)
class Booster:
    codes: Array  # [column, row]
    ordered: Array  # for each column, whether its bytes are
    weights: Array
    clustering: float = 1.0  # what noise gains, against what it would in independent cases

    def fit(
        self,
        residuals: Array,
        columns: Sequence[int],
        seeds: Sequence[int],
        unexplained: Callable[[Array], Array],
    ) -> Trees | None:
        """Fit trees to the residuals, which are left as what remains. None if no tree pays.

        `unexplained` takes a linear fit off them.
        """
        weights, nodes = self.weights, np.empty(residuals.size, np.uint8)
        usable, total = np.array(columns), weights.sum()
        sizes = self.codes.max(axis=1).astype(np.int64) + 1
        forks: list[Array] = []
        rights: list[Array] = []
        leaves: list[Array] = []
        shares, failures = cycle(FORCED_SHARES), 0
        variance = weights @ residuals**2 / total
        while len(leaves) < MOST_TREES and failures < len(OPENINGS):
            forced = [seeds[seed % len(seeds)] for seed in OPENINGS[failures]]
            own, right = self._opening(forced, [next(shares) if leaves else 0.5 for _ in forced])
            price = (LATER_PRICE if leaves else FIRST_PRICE) + 2 * math.log(usable.size)
            gain = trees.grow_tree(
                self.codes,
                usable,
                self.ordered,
                sizes,
                residuals,
                weights,
                variance * self.clustering,
                price,
                own,
                right,
                nodes,
            )
            if gain <= (LEAST_GAIN * total if leaves else 0):
                failures += 1
                continue
            sums = np.bincount(nodes, weights * residuals, trees.FORKS + 1)
            leaves.append(RATE * sums / np.maximum(np.bincount(nodes, weights, sums.size), 1e-300))
            forks.append(own)
            rights.append(right)
            seeds = list(dict.fromkeys([*own[own >= 0].tolist(), *seeds]))
            residuals[:] = unexplained(residuals - leaves[-1][nodes])
            variance = weights @ residuals**2 / total
            failures = 0
        if not leaves:
            return None
        return Trees(np.array(forks), np.array(rights), np.array(leaves) / np.abs(leaves).max())

    def _opening(self, columns: Sequence[int], shares: Sequence[float]) -> tuple[Array, Array]:
        """A tree whose first layers fork on these columns, at these shares of the cases."""
        forks = np.full(trees.FORKS, -1)
        goes_right = np.zeros((trees.FORKS, trees.BYTES), np.uint8)
        for depth, (column, share) in enumerate(zip(columns, shares, strict=True)):
            layer = slice(2**depth - 1, 2 ** (depth + 1) - 1)
            forks[layer] = column
            goes_right[layer] = trees.above_share(self.codes[column], self.weights, share)
        return forks, goes_right
