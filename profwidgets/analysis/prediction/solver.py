"""Longest paths through the graph, as delays against the recording.

Most points follow only the point before them in their lane, so their delays are a running sum. Only the joins,
where something else can hold a point up, are visited one by one.
"""

from dataclasses import dataclass

import numpy as np

from profwidgets.analysis.prediction.dependencies import Edges
from profwidgets.model.arrays import LONG_AGO, Ints

_BATCH = 4096


@dataclass(frozen=True)
class Solution:
    """How much later than recorded each point comes, and how much later each edge alone would have it come."""

    delay_ns: Ints
    change_ns: Ints


class Solver:
    def __init__(self, edges: Edges, size: int) -> None:
        self._edges = edges
        needs = np.bincount(edges.target, minlength=size)
        follows = (needs == 1)[edges.target] & (edges.source == edges.target - 1)
        is_join = np.ones(size, dtype=bool)
        is_join[edges.target[follows]] = False
        self.joins: Ints = np.flatnonzero(is_join)
        self.join_of: Ints = np.cumsum(is_join, dtype=np.int32) - 1
        self.follows, self.is_follower = follows, ~is_join
        joining = np.flatnonzero(~follows)
        sources, targets = self.join_of[edges.source[joining]], self.join_of[edges.target[joining]]
        order = _topological_order(sources, targets, len(self.joins))
        self._joining, self._sources, self._targets = joining[order], sources[order], targets[order]
        # A point that needs nothing stays where it was recorded.
        self._initial = np.where(needs[self.joins] == 0, 0, LONG_AGO)

    def solve(self, change_ns: Ints) -> Solution:
        """`change_ns` is each edge's new length less the recorded distance between its points."""
        total = np.zeros(len(self.join_of), dtype=np.int64)
        # Edges within lanes are sorted by target.
        total[self.is_follower] = change_ns[self.follows]
        at_joins = np.cumsum(total, out=total)[self.joins]
        lengths = change_ns[self._joining] + total[self._edges.source[self._joining]] - at_joins[self._sources]
        delays = self._initial.tolist()
        # A batch at a time, since each number in a list is an object.
        for first in range(0, len(lengths), _BATCH):
            batch = (column[first : first + _BATCH].tolist() for column in (self._sources, self._targets, lengths))
            for source, target, length in zip(*batch, strict=True):
                if (delay := delays[source] + length) > delays[target]:
                    delays[target] = delay
        total += (np.array(delays, dtype=np.int64) - at_joins)[self.join_of]
        return Solution(total, change_ns)


def _topological_order(sources: Ints, targets: Ints, size: int) -> Ints:
    """Order the edges such that all those into a point come before any out of it."""
    by_source = np.argsort(sources, kind="stable")
    bounds = np.append(0, np.cumsum(np.bincount(sources, minlength=size))).tolist()
    successors, counts = targets[by_source].tolist(), np.bincount(targets, minlength=size)
    ready, pending = np.flatnonzero(counts == 0).tolist(), counts.tolist()
    for point in ready:
        for successor in successors[bounds[point] : bounds[point + 1]]:
            pending[successor] -= 1
            if not pending[successor]:
                ready.append(successor)
    place = np.empty(size, dtype=np.int64)
    place[ready] = np.arange(size)
    return np.argsort(place[sources], kind="stable")
