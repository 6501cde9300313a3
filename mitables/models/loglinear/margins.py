"""A loglinear model as arrays: the margins that it fits, and the rank of its design."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from mitables.errors import DataError
from mitables.kernels import scaling
from mitables.kernels.jit import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Axes: TypeAlias = tuple[int, ...]

MOST_RANK_COLUMNS = 8_000
UNSHARED_CELLS = 100  # a margin this small is not worth splitting further
RUN_WORK = 1_000_000_000  # cells visited, a second or two, between chances to hear a Ctrl-C
SHORTEST_RUN = 20  # sweeps, since each run learns afresh where they are heading
GRAM_ROWS = 1 << 16


class Grouping(NamedTuple):
    """A parameter for each group of cells: a level, or with `scores` a slope."""

    keys: Array
    size: int
    scores: Array | None = None


class _Plan(NamedTuple):
    visits: Array
    keys: Array
    scores: Array
    leaves: int
    work: int


def margin_keys(shape: Sequence[int], axes: Sequence[int]) -> Array:
    """For each cell of an array, its place in the margin of these axes."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(axes):
        strides[axis], stride = stride, stride * shape[axis]
    keys = np.empty(math.prod(shape), np.uint32)
    scaling.fill_keys(np.array(shape, np.int64), np.array(strides, np.int64), keys)
    return keys


@dataclass(frozen=True, eq=False)
class MarginSystem:
    """Cells are a flat array of this `shape`. The model is its `margins` and any other `blocks`.

    A list of cells is a shape of one axis, with blocks alone.
    """

    shape: Axes
    margins: tuple[Axes, ...] = ()
    blocks: tuple[Grouping, ...] = ()
    full_rank: int | None = None  # on all cells, if it is known

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def sweep_work(self) -> int:
        return self._plan.keys.size + 8 * self._plan.scores.size + 30 * self._plan.leaves

    def totals(self, cells: Array) -> Array:
        """The sufficient statistics of these cells, then their plain totals, as two rows."""
        plan = self._plan
        work, totals = np.empty(plan.work), np.empty((2, plan.leaves))
        work[: self.size] = cells
        scaling.collect_margins(plan.visits, plan.keys, plan.scores, work, totals[1])
        totals[0] = work[self.size : self.size + plan.leaves]
        return totals

    def scale(
        self, start: Array, totals: Array, tolerance: float, sweeps: int
    ) -> tuple[Array, float]:
        """Scale `start` to these totals. Returns the cells, and their relative misfit."""
        plan = self._plan
        work = np.empty(plan.work)
        work[: self.size] = start
        leaves = np.empty((3, plan.leaves))
        leaves[:2] = totals
        run = max(RUN_WORK // self.sweep_work, SHORTEST_RUN)
        for left in range(sweeps, 0, -run):
            misfit = scaling.scale_cells(
                plan.visits, plan.keys, plan.scores, work, leaves, tolerance, min(run, left)
            )
            if misfit <= tolerance:
                break
        return work[: self.size].copy(), misfit

    def blocks_at(self, rows: Array) -> list[Grouping]:
        """Every term as a block, on these cells alone."""
        codes, found = np.unravel_index(rows, self.shape), []
        for axes in self.margins:
            keys = np.zeros(rows.size, np.int64)
            for axis in axes:
                keys = keys * self.shape[axis] + codes[axis]
            found.append(Grouping(keys, self._cells_in(axes)))
        return found + [
            Grouping(keys[rows], size, None if scores is None else scores[rows])
            for keys, size, scores in self.blocks
        ]

    def matrix(self, rows: Array) -> "csr_array":
        """The sparse design on these cells, with a column for every group of every block."""
        from scipy import sparse

        blocks = self.blocks_at(rows)
        edges = np.cumsum([0] + [block.size for block in blocks])
        columns = np.array([b.keys + edge for b, edge in zip(blocks, edges, strict=False)])
        values = np.array([np.ones(rows.size) if b.scores is None else b.scores for b in blocks])
        bounds = np.arange(rows.size + 1) * len(blocks)
        return sparse.csr_array(
            (values.T.ravel(), columns.T.ravel(), bounds), (rows.size, edges[-1])
        )

    def gram(self, rows: Array) -> "csr_array":
        parts = (self.matrix(rows[i : i + GRAM_ROWS]) for i in range(0, rows.size, GRAM_ROWS))
        return sum(part.T.tocsr() @ part for part in parts)

    def rank(self, cells: Array) -> int:
        """The rank of the design on the cells that are marked."""
        if self.full_rank is not None:
            if cells.all():
                return self.full_rank
            # A few of many cells usually show that nothing is lost.
            rows, few = np.flatnonzero(cells), 5 * self.full_rank
            if rows.size > 4 * few:
                sample = np.random.default_rng(0).choice(rows, few, replace=False)
                if self._rank(sample) == self.full_rank:
                    return self.full_rank
        return self._rank(np.flatnonzero(cells))

    def _rank(self, rows: Array) -> int:
        """The two largest blocks form a graph, whose rank is its nodes less its components.

        Only what the other blocks add to them needs a dense factorisation.
        """
        from scipy.linalg.lapack import dpstrf
        from scipy.sparse.csgraph import connected_components
        from scipy.sparse.linalg import splu

        blocks, gram = self.blocks_at(rows[:0]), self.gram(rows)
        sizes = np.array([block.size for block in blocks])
        plain = [b for b in np.argsort(-sizes) if blocks[b].scores is None]
        in_graph = np.isin(np.arange(sizes.size), plain[:2]).repeat(sizes)
        lengths = gram.diagonal()
        nodes, rest = (np.flatnonzero(part & (lengths > 1e-20)) for part in (in_graph, ~in_graph))
        if len(plain) > 1:
            components = connected_components(gram[nodes][:, nodes], directed=False)[1]
            nodes = np.delete(nodes, np.unique(components, return_index=True)[1])
        if rest.size == 0:
            return nodes.size
        if rest.size > MOST_RANK_COLUMNS or rest.size * nodes.size > MOST_RANK_COLUMNS**2:
            raise DataError(
                f"The model is too large for its df to be found on a table with zeros: it fits "
                f"{rest.size + nodes.size:,} marginal cells, {rest.size:,} of them outside its two "
                f"largest margins (the limit is about {MOST_RANK_COLUMNS:,}). Merge levels, or "
                "drop terms."
            )
        shared = gram[nodes][:, rest].toarray()
        solved = splu(gram[nodes][:, nodes].tocsc()).solve(shared)
        added = gram[rest][:, rest].toarray() - shared.T @ solved
        added /= np.sqrt(np.outer(lengths[rest], lengths[rest]))
        return nodes.size + (int(dpstrf(added, tol=1e-10)[2]) if added.max() > 1e-10 else 0)

    def _cells_in(self, axes: Axes) -> int:
        return math.prod([self.shape[axis] for axis in axes])

    def _children(self, axes: Axes, margins: Sequence[Axes]) -> list[tuple[Axes, list[Axes]]]:
        """Gather margins under wider ones, each of which leaves out one group of the axes."""
        if len(margins) <= 3 or self._cells_in(axes) <= UNSHARED_CELLS:
            return [(margin, [margin]) for margin in margins]
        count = max(map(len, margins)) + 1  # so that each margin misses some group
        groups = [set(axes[g::count]) for g in range(count)]
        under: list[list[Axes]] = [[] for _ in groups]
        for margin in margins:
            under[next(g for g in range(count) if groups[g].isdisjoint(margin))].append(margin)
        return [(tuple(sorted(set().union(*some))), some) for some in under if some]

    @cached_property
    def _plan(self) -> _Plan:
        cells = self.size
        leaves = sum(map(self._cells_in, self.margins)) + sum(block.size for block in self.blocks)
        visits, keys, scores = [], [], [np.empty(0)]
        next_leaf, next_inner, next_key = cells, cells + leaves, 0

        def visit(kind: int, parent: tuple[int, int], own: Array, size: int) -> list[int]:
            nonlocal next_leaf, next_inner, next_key
            if kind == scaling.ENTER:
                start, next_inner = next_inner, next_inner + size
            else:
                start, next_leaf = next_leaf, next_leaf + size
            visits.append([kind, *parent, start, start + size, next_key, (len(scores) - 1) * cells])
            keys.append(own)
            next_key += own.size
            return visits[-1]

        def descend(axes: Axes, parent: tuple[int, int], margins: Sequence[Axes]) -> None:
            shape = [self.shape[axis] for axis in axes]
            for child, under in self._children(axes, margins):
                own = margin_keys(shape, [axes.index(axis) for axis in child])
                kind = scaling.LEAF if len(under) == 1 else scaling.ENTER
                entry = visit(kind, parent, own, self._cells_in(child))
                if kind == scaling.ENTER:
                    descend(child, (entry[3], entry[4]), under)
                    visits.append([scaling.LEAVE, *entry[1:]])

        descend(tuple(range(len(self.shape))), (0, cells), self.margins)
        for block in self.blocks:
            kind = scaling.LEAF if block.scores is None else scaling.SCORED_LEAF
            visit(kind, (0, cells), block.keys.astype(np.uint32), block.size)
            if block.scores is not None:
                scores.append(block.scores)
        work = 2 * next_inner - cells  # each margin has a spare copy
        return _Plan(np.array(visits), np.concatenate(keys), np.concatenate(scores), leaves, work)
