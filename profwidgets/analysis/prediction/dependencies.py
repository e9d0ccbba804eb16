"""The dependency graph of a recording.

Its points are the moments of events, numbered lane by lane, and one meeting point per collective call that ranks
share. An edge says that its target comes at least `work_ns + fixed_ns` after its source. In the recording, one edge
into each point is tight; the others have `slack_ns`, which is time spent waiting. Only differences of time on one
rank enter, so the ranks' clocks need not agree.
"""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from profwidgets.analysis.prediction import blocking, streams
from profwidgets.analysis.prediction.moments import Events, both_ends, end_of, start_of
from profwidgets.analysis.prediction.needs import Needs, Role
from profwidgets.analysis.prediction.threads import link_hosts
from profwidgets.analysis.prediction.transfers import link_transfers, transfers
from profwidgets.model import links
from profwidgets.model.arrays import FAR_AHEAD, NO_ROW, Ints, Mask, is_one_of, pick, renumbering, run_starts
from profwidgets.model.intervals import Intervals
from profwidgets.model.profile import Profile

_IN_LANE = (Role.THREAD, Role.TASK, Role.STREAM, Role.TRANSFER)


@dataclass(frozen=True)
class Edges:
    """`work_ns` is the work of the row `owner` (or of no event, if -1), which changes can scale."""

    source: Ints
    target: Ints
    role: Ints
    owner: Ints
    work_ns: Ints
    fixed_ns: Ints
    slack_ns: Ints

    def __getitem__(self, wanted: Ints | Mask) -> "Edges":
        if wanted.dtype == bool and wanted.all():
            return self
        return Edges(*(getattr(self, column.name)[wanted] for column in fields(self)))

    def __add__(self, other: "Edges") -> "Edges":
        if not len(other.source):
            return self
        return Edges(*(np.append(getattr(self, column.name), getattr(other, column.name)) for column in fields(self)))

    def have_role(self, *roles: Role) -> Mask:
        return is_one_of(self.role, roles, len(Role))


@dataclass(frozen=True)
class Dependencies:
    """The edges, and how points and events correspond.

    Attributes:
        moments: The moment of each point; -1 for a meeting.
        points: The point of each moment. That of a carried event is its carrier's start.
        carrier: For an event that only details another, such as a task of a collective, that other row; else -1.
        calls: For each device task, the host call that put it on its stream; else -1.
    """

    events: Events
    edges: Edges
    moments: Ints
    points: Ints
    carrier: Ints
    calls: Ints

    def rows_at(self, points: Ints) -> Ints:
        """Return the event that each of `points` starts or ends; -1 for a meeting."""
        return self.moments[points] // 2


def find_dependencies(profile: Profile) -> Dependencies:
    events = Events(profile)
    needs, calls, carrier = Needs(events), streams.launch_calls(events), _device_carriers(events)
    waiting = _link_devices(needs, calls, carrier)
    carrier = links.either(_host_carriers(events, waiting), carrier)
    carrier = links.either(pick(carrier, carrier), carrier)
    on_threads = link_hosts(needs, carrier < 0, calls, waiting)
    shared = transfers(profile, events)
    shared = shared[carrier[shared["row"]] < 0]
    link_transfers(needs, shared["row"].to_numpy())

    tasks = np.flatnonzero(events.on_device & (carrier < 0))
    tasks = tasks[np.lexsort((events.start[tasks], events.lane[tasks]))]
    moments = np.concatenate([both_ends(tasks), *on_threads], dtype=np.int32)
    points = renumbering(moments, 2 * len(events))
    carried = np.flatnonzero(carrier >= 0)
    points[start_of(carried)] = points[end_of(carried)] = points[start_of(carrier[carried])]

    edges = _without_cycles(_candidates(needs, points, events.times[moments]), len(moments))
    meetings = _meetings(shared[shared.duplicated("call", keep=False)], points, edges, len(moments))
    edges = _settle(edges[~(edges.have_role(Role.TRANSFER) & np.isin(edges.owner, meetings.owner))])
    moments = np.append(
        moments, np.full(len(np.unique(meetings.target[meetings.have_role(Role.ARRIVAL)])), NO_ROW, np.int32)
    )
    edges = _with_unseen_waits(edges + meetings, shared, len(events))
    return Dependencies(events, edges, moments, points, carrier, calls)


def _device_carriers(events: Events) -> Ints:
    """A task is carried by its collective, and Kineto's description of a wait by the call that waited."""
    carrier = np.where(events.on_device, events.parent, NO_ROW)
    described = events.on_device & events.named(streams.SYNC_RECORD)
    carrier[described] = events.launcher[described]
    for part in events.parts if events.of_kind("comm_task").any() else ():
        tasks = events.rows(part, events.of_kind("comm_task"))
        tasks, collectives = tasks[carrier[tasks] < 0], events.rows(part, events.of_kind("collective"))
        middles = (events.start[tasks] + events.end[tasks]) // 2
        carrier[tasks] = pick(collectives, Intervals.of(events.frame, collectives).innermost_at(middles))
    return carrier


def _host_carriers(events: Events, waiting: Mask) -> Ints:
    """What happens inside a waiting call or a collective only details the wait."""
    waits = links.outermost(events.parent, waiting | (events.of_kind("collective") & events.on_host))
    rows = np.flatnonzero(events.with_contents(waits) & ~waits)
    carrier = np.full(len(events), NO_ROW, dtype=np.int32)
    carrier[rows] = links.nearest(events.parent, waits, rows)
    return carrier


def _link_devices(needs: Needs, calls: Ints, carrier: Ints) -> Mask:
    """Add the needs of all device work, and mark the host calls that wait for it."""
    events = needs.events
    is_task, syncs = events.on_device & (carrier < 0) & ~events.is_mark, blocking.is_sync(events)
    waiting = np.zeros(len(events), dtype=bool)
    for part in events.parts:
        if len(tasks := events.rows(part, is_task)):
            device = streams.Device(events, tasks, calls)
            streams.link_device(needs, device, part)
            waiting[blocking.link_blocking_calls(needs, device, part, syncs)] = True
    return waiting


def _candidates(needs: Needs, points: Ints, times: Ints) -> Edges:
    """Return the needs as edges that take their usual time, or their recorded time if that was less."""
    source, target, role, work, owner = needs.take_columns()
    source, target = points[source], points[target]
    slack = times[target]
    slack -= times[source]
    slack -= np.minimum(work, slack, out=work)
    # The time in which a thread wakes up is spent in whatever event it was waiting in.
    in_thread = role == Role.THREAD
    waiting_in = np.full(len(times), NO_ROW, dtype=np.int32)
    waiting_in[target[in_thread]] = owner[in_thread]
    owner = links.either(owner, waiting_in[target])
    role[in_thread & pick(needs.events.of_kind("collective"), owner, False)] = Role.TRANSFER
    return Edges(source, target, role, owner, work, np.zeros(len(work), dtype=np.int64), slack)[source != target]


def _cycles(edges: Edges, size: int) -> Mask:
    """Mark the edges that lie on a cycle."""
    matrix = coo_array((np.ones(len(edges.source), dtype=bool), (edges.source, edges.target)), shape=(size, size))
    _, component = connected_components(matrix, connection="strong")
    return np.asarray(component[edges.source] == component[edges.target])


def _without_cycles(edges: Edges, size: int) -> Edges:
    """Rounded or skewed times can make inferred edges contradict each other; those that gain no time give way."""
    suspect = _cycles(edges, size) & ~edges.have_role(*_IN_LANE)
    if not suspect.any():
        return edges
    edges = edges[~(suspect & (edges.work_ns + edges.slack_ns <= 0))]
    return edges[~_cycles(edges, size) | edges.have_role(*_IN_LANE)]


def _meetings(shared: pd.DataFrame, points: Ints, others: Edges, first_point: int) -> Edges:
    """Return edges from each member's start to a meeting point, and from there to each member's end.

    Calls whose matching contradicts the order on some rank get no meeting.
    """
    rows, wait = shared["row"].to_numpy(), shared["wait_ns"].to_numpy()
    meeting = (first_point + pd.factorize(shared["call"])[0]).astype(np.int32)
    together = (shared["transfer_ns"] + shared["unseen_ns"]).to_numpy()
    zeros, owner = np.zeros(len(rows), dtype=np.int64), rows.astype(np.int32)
    arrival, transfer = (np.full(len(rows), role, dtype=np.int8) for role in (Role.ARRIVAL, Role.TRANSFER))
    edges = Edges(points[start_of(rows)], meeting, arrival, owner, zeros, zeros, wait)
    edges += Edges(meeting, points[end_of(rows)], transfer, owner, together, zeros, zeros)
    if len(rows) and (tangled := _cycles(edges + others, first_point + len(rows))[: len(rows)]).any():
        return _meetings(shared[~np.isin(meeting, meeting[tangled])], points, others, first_point)
    return edges


def _settle(edges: Edges) -> Edges:
    """Make the edge with the least slack into each point tight: it is the one that the point waited for.

    The edges are changed in place, and sorted by target: on a large recording a copy of them takes gigabytes.
    """
    order = np.argsort(edges.target, kind="stable")
    first = run_starts(edges.target[order])
    rivals = np.flatnonzero(~(first & np.append(first[1:], True)))
    contest = edges[order[rivals]]
    last_resort = FAR_AHEAD // 2 * contest.have_role(Role.IMPLIED)
    order[rivals] = order[rivals][np.lexsort((contest.slack_ns + last_resort, contest.target))]
    for column in (edges.source, edges.target, edges.role, edges.owner, edges.work_ns, edges.slack_ns):
        column[:] = column[order]
    np.add(edges.work_ns, edges.slack_ns, out=edges.work_ns, where=first)
    edges.slack_ns[first] = 0
    # A negative distance is an error of the clocks, which no change makes larger or smaller.
    backwards = np.flatnonzero(edges.work_ns < 0)
    edges.fixed_ns[backwards], edges.work_ns[backwards] = edges.work_ns[backwards], 0
    return edges


def _with_unseen_waits(edges: Edges, shared: pd.DataFrame, size: int) -> Edges:
    """Leave only the transfer of each collective open to change."""
    transfer = np.zeros(size, dtype=np.int64)
    transfer[shared["row"]] = shared["transfer_ns"]
    moving = np.flatnonzero(edges.have_role(Role.TRANSFER))
    work = np.minimum(edges.work_ns[moving], transfer[edges.owner[moving]])
    edges.fixed_ns[moving] += edges.work_ns[moving] - work
    edges.work_ns[moving] = work
    return edges
