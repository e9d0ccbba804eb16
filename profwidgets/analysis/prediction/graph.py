"""The dependency graph of a recording.

Its points are the moments of events, numbered lane by lane, and one meeting point per collective call that ranks
share. An edge says that its target comes at least `work_ns + fixed_ns` after its source. In the recording, one edge
into each point is tight; the others have `slack_ns`, which is time spent waiting. Only differences of time on one
rank enter, so the ranks' clocks need not agree.

Most points of a host thread wait for nothing but the point before them. Such a thread link is not stored as an edge,
but worked out from the recording, a block at a time. That halves the memory.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TypeAlias

import numpy as np

from profwidgets.analysis.prediction.moments import Events
from profwidgets.analysis.prediction.needs import Reason
from profwidgets.model.arrays import Ints, Mask, blocks, is_one_of


@dataclass(frozen=True)
class Edges:
    """`work_ns` is the work of the row `owner` (or of no event, if -1), which changes can scale."""

    source: Ints
    target: Ints
    reason: Ints
    owner: Ints
    work_ns: Ints
    fixed_ns: Ints
    slack_ns: Ints

    def __getitem__(self, wanted: Ints | Mask) -> "Edges":
        if wanted.dtype == bool and wanted.all():
            return self
        return Edges(*(getattr(self, column.name)[wanted] for column in fields(self)))

    @classmethod
    def join(cls, *pieces: "Edges") -> "Edges":
        if len(filled := [piece for piece in pieces if len(piece.source)]) == 1:
            return filled[0]
        return cls(*(np.concatenate([getattr(piece, column.name) for piece in pieces]) for column in fields(cls)))

    def have_reason(self, *reasons: Reason) -> Mask:
        return is_one_of(self.reason, reasons, len(Reason))


class ThreadLinks:
    """The thread links into a block of `points`, read like edges. A point that has none has no reason and no work."""

    slack_ns = 0

    def __init__(self, graph: "Dependencies", points: slice) -> None:
        self._graph, self.points = graph, points
        self.owner, self._exists = graph.owners[points], graph.is_thread_link[points]

    @cached_property
    def target(self) -> Ints:
        return np.arange(self.points.start, self.points.stop)

    @cached_property
    def work_ns(self) -> Ints:
        times, before = self._graph.times_at(self.points), self._graph.times_at(np.array([self.points.start - 1]))
        return np.diff(times, prepend=before) * self._exists

    def have_reason(self, *reasons: Reason) -> Mask:
        return self._exists & (Reason.THREAD in reasons)


Links: TypeAlias = Edges | ThreadLinks


@dataclass(frozen=True)
class Dependencies:
    """The edges, and how points and events correspond.

    Attributes:
        moments: The moment of each point; -1 for a meeting.
        owners: For each point on a thread, the innermost event just before it; else -1.
        is_thread_link: The points that a thread link leads to. No edge does.
        points: The point of each moment. That of a carried event is its carrier's start.
        carried: The events that only detail another, such as the tasks of a collective.
        carriers: That other event, for each of `carried`.
        launched: The device tasks that a recorded host call put on their stream.
        calls: That call, for each of `launched`.
    """

    events: Events
    edges: Edges
    moments: Ints
    owners: Ints
    is_thread_link: Mask
    points: Ints
    carried: Ints
    carriers: Ints
    launched: Ints
    calls: Ints

    def rows_at(self, points: Ints) -> Ints:
        """Return the event that each of `points` starts or ends; -1 for a meeting."""
        return self.moments[points] >> 1

    def times_at(self, points: Ints | slice) -> Ints:
        """Return the recorded time of each of `points`. That of a meeting means nothing."""
        return self.events.time_of(self.moments[points])

    def thread_links(self) -> Iterator[ThreadLinks]:
        return (ThreadLinks(self, points) for points in blocks(len(self.moments)))

    def links(self) -> Iterator[Links]:
        """Yield all that takes time: the edges, and then the thread links."""
        yield self.edges
        yield from self.thread_links()
