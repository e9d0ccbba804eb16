"""Changes to when work can run, and to what the host spends on starting it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from profwidgets.analysis.prediction.dependencies import Dependencies
from profwidgets.analysis.prediction.needs import Role
from profwidgets.analysis.prediction.predict import Change, NoMatchError
from profwidgets.analysis.prediction.replay import Replay
from profwidgets.model import schema
from profwidgets.model.arrays import LONG_AGO, Mask, pick
from profwidgets.model.profile import Profile

_LONGEST_OVERHEAD_NS = 1_000_000


@dataclass(frozen=True)
class OverlapCommunication(Change):
    """Let each collective run at any time in its step, with nothing waiting for it but the step's end.

    This is an upper bound on what overlap can gain: real collectives need their input, and compute needs their result.
    They still run one after another, and with their peers.
    """

    def _apply(self, replay: Replay, profile: Profile) -> tuple[Replay, str]:
        graph = replay.graph
        collectives, edges = graph.events.of_kind("collective"), graph.edges
        if not collectives.any():
            raise NoMatchError("OverlapCommunication matches nothing: the profile has no collectives.")
        source, target = (pick(collectives, graph.rows_at(points), True) for points in (edges.source, edges.target))
        coupling = (source != target) & ~edges.have_role(Role.IMPLIED, Role.STEP_END, Role.THREAD)
        return replay.without(coupling), (
            "Collectives may run at any time in their step, and no compute waits for them. This is an upper bound."
        )


@dataclass(frozen=True)
class RemoveLaunchOverhead(Change):
    """Take away the host's time from each step's first kernel launch to its last, as graph capture would.

    What stays: data loading, waits for the device, and any single piece of host work longer than a millisecond.
    """

    def _apply(self, replay: Replay, profile: Profile) -> tuple[Replay, str]:
        overhead = launch_overhead(replay.graph)
        if not overhead.any():
            raise NoMatchError(
                "RemoveLaunchOverhead matches nothing: the profile has no kernel launches. "
                "Record it with both host and device activities."
            )
        return replay.scaled(np.where(overhead, 0.0, 1.0)), (
            "From a step's first launch to its last, the host takes no time but for data loading, waits for the "
            "device and single pieces of work longer than 1 ms."
        )


def launch_overhead(graph: Dependencies) -> Mask:
    """Mark the edges on which the host does nothing but start device work."""
    events, edges = graph.events, graph.edges
    tasks = np.flatnonzero(events.of_kind("kernel", "collective") & (graph.calls >= 0) & (events.launcher >= 0))
    tasks = tasks[events.step[tasks] != schema.NO_STEP]
    operators = events.outermost_operator[events.launcher[tasks]]
    last = np.maximum(events.end[operators], events.end[graph.calls[tasks]])
    launches = pd.DataFrame(
        {"part": events.part[tasks], "step": events.step[tasks], "first": events.start[operators], "last": last}
    )
    stretches = launches.groupby(["part", "step"]).agg({"first": "min", "last": "max"}).sort_values("first")

    rows, times = graph.rows_at(edges.target), events.times[graph.moments[edges.target]]
    inside = np.zeros(len(rows), dtype=bool)
    on_host = edges.have_role(Role.THREAD, Role.HANDOVER) | (edges.have_role(Role.LAUNCH) & (edges.owner >= 0))
    by_part = pd.Series(np.flatnonzero(on_host)).groupby(events.part[rows[on_host]])
    for part, own in stretches.groupby("part"):
        here = by_part.get_group(part).to_numpy()
        stretch = np.searchsorted(own["first"].to_numpy(), times[here]) - 1
        inside[here] = times[here] <= pick(np.maximum.accumulate(own["last"].to_numpy()), stretch, LONG_AGO)
    is_loading = pick(events.is_loading, edges.owner, False)
    inside &= ~is_loading & (edges.work_ns <= _LONGEST_OVERHEAD_NS)
    return inside
