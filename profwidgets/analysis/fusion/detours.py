"""Finding a path from a producer to its consumer through a third cluster, without walking the whole graph.

Every cluster has a level, and no edge leads to a lower one, so a path can only pass through the levels between
its ends. A training graph has edges from each forward layer to its backward layer, with most of the graph in
between. Two things keep the search short there: it takes the longest jump first, which is usually the same edge
of the next layer, and it runs from both ends in turn and stops as soon as either has an answer.
"""

from collections.abc import Iterator, Mapping
from graphlib import TopologicalSorter
from heapq import heappop, heappush
from typing import NamedTuple

from profwidgets.analysis.fusion.cluster import Cluster


class _Outcome(NamedTuple):
    path: list[int]
    """Empty if there is no path. A merge then has to move the clusters `reached` to `level`."""
    reached: list[int]
    level: int


class Levels:
    def __init__(self, clusters: Mapping[int, Cluster]) -> None:
        """`clusters` are in topological order, and the caller keeps them up to date."""
        self._clusters = clusters
        self._level = {id_: level for level, id_ in enumerate(clusters)}

    def recount(self) -> None:
        """Catch up with merges that `make_room` was not told of."""
        order = TopologicalSorter({id_: cluster.inputs for id_, cluster in self._clusters.items()}).static_order()
        self._level = {id_: level for level, id_ in enumerate(order)}

    def detour(self, producer: Cluster, consumer: Cluster) -> list[int]:
        """Return a path between the two through other clusters, ends included; empty if there is none."""
        return self._search(producer, consumer).path

    def make_room(self, producer: Cluster, consumer: Cluster) -> None:
        """Bring two clusters with no detour to one level, so that they can be merged."""
        _, reached, level = self._search(producer, consumer)
        for id_ in (producer.id, consumer.id, *reached):
            self._level[id_] = level

    def _search(self, producer: Cluster, consumer: Cluster) -> _Outcome:
        if len(producer.outputs) == 1 and consumer.id in producer.outputs:
            return _Outcome([], [], self._level[consumer.id])
        forward, backward = self._explore(producer, consumer, 1), self._explore(consumer, producer, -1)
        while not (outcome := next(forward) or next(backward)):
            pass
        return outcome

    def _explore(self, start: Cluster, goal: Cluster, direction: int) -> Iterator[_Outcome | None]:
        """Yield None for each edge looked at, and then the outcome."""
        beside_goal = goal.inputs if direction > 0 else goal.outputs
        limit = self._level[goal.id]
        came_from, frontier = {start.id: start.id}, [(0, start.id)]
        while frontier:
            here = self._clusters[heappop(frontier)[1]]
            for there in here.outputs if direction > 0 else here.inputs:
                distance = (limit - self._level[there]) * direction
                if distance >= 0 and there != goal.id and there not in came_from:
                    came_from[there] = here.id
                    heappush(frontier, (distance, there))
                    if there in beside_goal:
                        path = [goal.id, there]
                        while path[-1] != start.id:
                            path.append(came_from[path[-1]])
                        yield _Outcome(path[::-direction], [], limit)
                yield None
        yield _Outcome([], list(came_from), limit)
