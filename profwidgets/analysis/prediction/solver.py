"""Longest paths through the graph, as delays against the recording.

Most points follow only the point before them in their lane, so their delays are a running sum. Only the joins,
where something else can hold a point up, are visited one by one.
"""

from dataclasses import dataclass

import numpy as np

from profwidgets.analysis.prediction.dependencies import Edges
from profwidgets.model.arrays import LONG_AGO, Ints


@dataclass(frozen=True)
class Solution:
    """How much later than recorded each point comes, and how much later each edge alone would have it come."""

    delay_ns: Ints
    change_ns: Ints


class Solver:
    def __init__(self, edges: Edges, size: int) -> None:
        self._edges = edges
        needs = np.bincount(edges.target, minlength=size)
        follows = (needs[edges.target] == 1) & (edges.source == edges.target - 1)
        is_join = np.ones(size, dtype=bool)
        is_join[edges.target[follows]] = False
        self.joins: Ints = np.flatnonzero(is_join)
        self.join_of: Ints = np.cumsum(is_join) - 1
        self.following: Ints = np.flatnonzero(follows)
        joining = np.flatnonzero(~follows)
        sources, targets = self.join_of[edges.source[joining]], self.join_of[edges.target[joining]]
        order = _topological_order(sources, targets, len(self.joins))
        self.joining: Ints = joining[order]
        self._sources, self._targets = sources[order].tolist(), targets[order].tolist()
        # A point that needs nothing stays where it was recorded.
        self._initial = np.where(needs[self.joins] == 0, 0, LONG_AGO).tolist()

    def solve(self, change_ns: Ints) -> Solution:
        """`change_ns` is each edge's new length less the recorded distance between its points."""
        steps = np.zeros(len(self.join_of), dtype=np.int64)
        steps[self._edges.target[self.following]] = change_ns[self.following]
        total = np.cumsum(steps)
        since_join = total - total[self.joins][self.join_of]
        lengths = change_ns[self.joining] + since_join[self._edges.source[self.joining]]
        delays = self._initial.copy()
        for source, target, length in zip(self._sources, self._targets, lengths.tolist(), strict=True):
            if (delay := delays[source] + length) > delays[target]:
                delays[target] = delay
        return Solution(np.array(delays, dtype=np.int64)[self.join_of] + since_join, change_ns)


def _topological_order(sources: Ints, targets: Ints, size: int) -> Ints:
    """Order the edges such that all those into a point come before any out of it."""
    by_source = np.argsort(sources, kind="stable")
    bounds = np.searchsorted(sources[by_source], np.arange(size + 1)).tolist()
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
