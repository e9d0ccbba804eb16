"""Running a recording again through its dependencies, with other lengths on the edges."""

from __future__ import annotations

import weakref
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from profwidgets.analysis.breakdown import require_times
from profwidgets.analysis.prediction.dependencies import Dependencies, find_dependencies
from profwidgets.analysis.prediction.needs import Role
from profwidgets.analysis.prediction.solver import Solution, Solver
from profwidgets.model import links
from profwidgets.model.arrays import LONG_AGO, Floats, Ints, Mask, pick
from profwidgets.model.profile import Profile


@dataclass(frozen=True, eq=False)
class Replay:
    """A graph with the `work_ns` that each edge now takes, less the edges that are `cut`."""

    graph: Dependencies
    solver: Solver
    work_ns: Floats
    cut: Mask

    def scaled(self, factors: Floats) -> Replay:
        """Multiply the work of each edge."""
        return replace(self, work_ns=self.work_ns * factors)

    def scaled_events(self, chosen: Mask, factors: Floats | float) -> Replay:
        """Multiply the work of the `chosen` events and of all inside them; `factors` has one for each chosen."""
        events = self.graph.events
        by_row = np.ones(len(events))
        by_row[chosen] = factors
        inside = np.flatnonzero(events.with_contents(chosen) & ~chosen)
        by_row[inside] = factors if np.isscalar(factors) else by_row[links.nearest(events.parent, chosen, inside)]
        work_ns = pick(by_row, self.graph.edges.owner, 1.0)
        work_ns *= self.work_ns
        return replace(self, work_ns=work_ns)

    def without(self, edges: Mask) -> Replay:
        """Cut `edges`, except where that would leave a point with nothing to follow."""
        cut, target = self.cut | edges, self.graph.edges.target
        held = np.zeros(len(self.graph.moments), dtype=bool)
        held[target[~cut]] = True
        return replace(self, cut=self.cut | (cut & held[target]))

    def gained_ns(self) -> Ints:
        """Return how much longer each edge is than in the recording."""
        edges = self.graph.edges
        gained = np.rint(self.work_ns, out=np.empty_like(edges.work_ns), casting="unsafe")
        gained -= edges.work_ns
        # A transfer goes at the pace of its slowest member.
        shared = np.flatnonzero(edges.have_role(Role.TRANSFER))
        shared = shared[self.graph.moments[edges.source[shared]] < 0]
        gained[shared] = pd.Series(gained[shared]).groupby(edges.source[shared]).transform("max")
        return gained

    @cached_property
    def solution(self) -> Solution:
        change = self.gained_ns()
        change -= self.graph.edges.slack_ns
        change[self.cut] = LONG_AGO
        return self.solver.solve(change)

    def times(self) -> tuple[Ints, Ints]:
        """Return the new start and end of every event."""
        events = self.graph.events
        start, end = (self.solution.delay_ns[self.graph.points[side::2]] for side in (0, 1))
        start += events.start
        end += events.end
        self._carry(start, end)
        self._move_device_marks(start, end)
        self._make_room_between_parts(start, end)
        return start, end

    def _carry(self, start: Ints, end: Ints) -> None:
        """Stretch carried events with their carriers."""
        events = self.graph.events
        rows = np.flatnonzero(self.graph.carrier >= 0)
        carrier = self.graph.carrier[rows]
        length = events.end[carrier] - events.start[carrier]
        stretch = (end[carrier] - start[carrier]) / np.maximum(length, 1)
        for old, new in ((events.start, start), (events.end, end)):
            offset = old[rows] - events.start[carrier]
            inside = np.clip(offset, 0, length)
            new[rows] = start[carrier] + np.rint(inside * stretch).astype(np.int64) + offset - inside

    def _move_device_marks(self, start: Ints, end: Ints) -> None:
        """A step mark on the device keeps its distance from the first and the last of its work."""
        events = self.graph.events
        for mark in np.flatnonzero(events.is_mark & events.on_device):
            part = events.parts[events.part[mark]]
            rows = events.rows(part, events.on_device, events.of_kind("kernel", "collective", "copy"))
            if len(rows := rows[events.step[rows] == events.step[mark]]):
                start[mark] += start[rows].min() - events.start[rows].min()
                end[mark] += end[rows].max() - events.end[rows].max()

    def _make_room_between_parts(self, start: Ints, end: Ints) -> None:
        """A rank's files are replayed apart. Shift each to keep it clear of the one before."""
        events = self.graph.events
        firsts = np.array([part.start for part in events.parts])
        turn = np.arange(len(firsts)) - np.searchsorted(events.rank[firsts], events.rank[firsts])
        if turn.any():
            overrun = np.zeros(turn.max() + 2, dtype=np.int64)
            np.maximum.at(overrun, turn + 1, np.maximum.reduceat(end - events.end, firsts))
            shift = np.cumsum(overrun)[turn][events.part]
            start += shift
            end += shift


_REPLAYS: weakref.WeakKeyDictionary[Profile, Replay] = weakref.WeakKeyDictionary()


def replay_of(profile: Profile) -> Replay:
    """Return the replay that gives the times of `profile`. The graph is built once, and shared with predictions."""
    if profile not in _REPLAYS:
        known = (replay for other, replay in _REPLAYS.items() if _same_run(profile, other))
        _REPLAYS[profile] = next(known, None) or _first_replay(profile)
    return _REPLAYS[profile]


def remember(predicted: Profile, replay: Replay) -> Profile:
    _REPLAYS[predicted] = replay
    return predicted


def _same_run(profile: Profile, other: Profile) -> bool:
    """A selection can use the graph of the whole, which knows all that it does."""
    return profile.recording is other.recording and other.selected is None


def _first_replay(profile: Profile) -> Replay:
    require_times(profile)
    graph = find_dependencies(profile)
    work = graph.edges.work_ns.astype(np.float64)
    return Replay(graph, Solver(graph.edges, len(graph.moments)), work, np.zeros(len(work), dtype=bool))
