"""What host threads wait for: each other, and collectives that run on the host."""

import numpy as np

from profwidgets.analysis.prediction.moments import Events, both_ends, end_of, start_of
from profwidgets.analysis.prediction.needs import WAKE_NS, Needs, Reason
from profwidgets.analysis.prediction.streams import last_before
from profwidgets.meaning.roles import Role
from profwidgets.model import links
from profwidgets.model.arrays import (
    FAR_AHEAD,
    NO_ROW,
    Ints,
    Mask,
    blocks,
    least_from_here,
    marked,
    pick,
    rows_by,
    run_of,
    run_starts,
)

_SHORTEST_WAIT_NS = 100_000  # a shorter silence can be plain Python between two operators
_SLOWEST_WAKE_NS = 1_000_000  # a busy scheduler can take this long to run a woken thread
_EVENTS_PER_TURN = 8  # threads that run side by side interleave more finely than this


class Thread:
    """The moments of a host lane in order. `owners[i]` is the innermost event just before `moments[i]`, or -1."""

    def __init__(self, events: Events, rows: Ints) -> None:
        self.rows, self.lane = rows, int(events.lane[rows[0]])
        self.moments, self.times = _in_order(events, rows)
        self.owners: Ints = np.full(len(self.moments), NO_ROW, dtype=np.int32)
        for block in blocks(len(self.moments) - 1):
            before = self.moments[block]
            self.owners[1:][block] = np.where(before & 1, events.parent.take(before >> 1), before >> 1)

    def at(self, places: Ints) -> Ints:
        """Return the moments at `places`, and -1 beyond either end."""
        return pick(self.moments, np.where(places < len(self.moments), places, NO_ROW))


def _in_order(events: Events, rows: Ints) -> tuple[Ints, Ints]:
    """Return the moments of `rows`, which are sorted by start, in order of time, and their times."""
    ordered, times = np.empty(2 * len(rows), dtype=np.int32), np.empty(2 * len(rows), dtype=np.int64)
    pending: Ints = ordered[:0]
    done = 0
    for block in blocks(len(rows)):
        moments = np.append(pending, both_ends(rows[block]))
        own = events.time_of(moments)
        # At equal times, events close from the inside out before others open; one of no length opens first.
        closes = (moments & 1 == 1) & (events.duration[moments >> 1] > 0)
        order = np.lexsort((np.where(closes, -moments, moments), own))
        next_start = events.start[rows[block.stop]] if block.stop < len(rows) else FAR_AHEAD
        final = int(np.count_nonzero(own < next_start))
        ordered[done : done + final], times[done : done + final] = moments[order[:final]], own[order[:final]]
        pending, done = moments[order[final:]], done + final
    return ordered, times


def link_hosts(needs: Needs, uncarried: Mask, calls: Ints, waiting: Mask) -> list[tuple[Ints, Ints]]:
    """Add what host threads need of each other, and return the `moments` and `owners` of each.

    `calls` put work on a stream, and the `waiting` ones wait for it.
    """
    events = needs.events
    launches = marked(calls, len(events))
    direct, found = (launches | waiting) & uncarried & events.of_kind("runtime"), []
    for part in events.parts:
        if threads := [Thread(events, rows) for rows in events.by_lane(events.rows(part, events.on_host, uncarried))]:
            _link_threads(needs, threads, part, launches, events.rows(part, direct))
        found += [(thread.moments, thread.owners) for thread in threads]
    return found


def _link_threads(needs: Needs, threads: list[Thread], part: slice, launches: Mask, direct_calls: Ints) -> None:
    events = needs.events
    main = max(threads, key=lambda thread: _claim_to_lead(events, thread))
    dequeues = events.rows(part, events.is_dequeue)
    needs.add_after(events.origin[dequeues], start_of(dequeues), Reason.HANDOVER, WAKE_NS)
    for thread in threads:
        if thread.lane in events.lane[dequeues]:
            continue
        if len(dequeues):
            _link_queue_drains(needs, thread, dequeues, direct_calls[events.lane[direct_calls] == thread.lane])
        if thread is not main:
            _link_helper_thread(needs, main, thread, launches)
    _link_host_collectives(needs, main, threads, part)


def _claim_to_lead(events: Events, thread: Thread) -> tuple[bool, bool, int, int]:
    """The main thread has the step marks; failing that it runs forward operators, or else it began first."""
    operators = thread.rows[events.of_kind("operator")[thread.rows]]
    works = events.of_kind("operator", "runtime")[thread.rows].any() and not events.is_dequeue[thread.rows].any()
    forward = 0 if events.has_role(Role.BACKWARD)[operators[:1]].any() else len(operators)
    return bool(events.is_mark[thread.rows].any()), bool(works), forward, -int(thread.times[0])


def _link_queue_drains(needs: Needs, thread: Thread, dequeues: Ints, calls: Ints) -> None:
    """On Ascend, an operator that talks to the device itself first waits, untraced, for the task queue to empty."""
    events = needs.events
    enqueued = np.maximum.accumulate(events.start[events.origin[dequeues]])
    last = pick(dequeues, np.searchsorted(enqueued, events.start[calls]) - 1)
    drained = (last >= 0) & (events.ends(last) <= events.start[calls])
    last, calls = last[drained], calls[drained]
    resumes = np.searchsorted(
        thread.times, np.maximum(events.ends(last), events.start[events.outermost_operator[calls]])
    )
    needs.add(end_of(last), thread.at(resumes), Reason.HANDOVER, WAKE_NS)


def _link_helper_thread(needs: Needs, main: Thread, thread: Thread, launches: Mask) -> None:
    """A helper thread acts when the main thread gets that far. If the two take turns, the main one waits for it."""
    events = needs.events
    busy = events.of_kind("operator", "runtime")
    rows = thread.rows[busy[thread.rows]]
    rows = rows[links.nearest(events.parent, busy, events.parent[rows]) < 0]
    if not len(rows):
        return
    behind = run_of(main.times, events.start[rows])
    first = run_starts(behind)
    last = np.append(first[1:], True)
    takes_turns = events.has_role(Role.BACKWARD)[rows].any() or (
        launches[thread.rows].any() and len(rows) >= _EVENTS_PER_TURN * first.sum() and behind[0] < len(main.times) - 1
    )
    if takes_turns or events.is_mark[main.rows].any():
        needs.add(main.at(behind[first]), start_of(rows[first]), Reason.HANDOVER, WAKE_NS)
    if takes_turns:
        resumes, rows = main.at(behind[last] + 1), rows[last]
        waited = (behind[last] >= 0) & (events.ends(rows) <= events.time_of(resumes))
        needs.add(end_of(rows[waited]), resumes[waited], Reason.HANDOVER, WAKE_NS)


def _link_host_collectives(needs: Needs, main: Thread, threads: list[Thread], part: slice) -> None:
    """Gloo's workers run a collective once it is submitted. Whoever needs it waits outside any event."""
    events = needs.events
    rows = events.rows(part, events.of_kind("collective"), events.on_host)
    rows = rows[events.lane[rows] != main.lane]
    if not len(rows):
        return
    submits = _submits(events, part, rows)
    needs.add_after(submits, start_of(rows), Reason.HANDOVER, WAKE_NS)
    unsubmitted = rows[submits < 0]
    behind = run_of(main.times, events.start[unsubmitted])
    needs.add(main.at(behind), start_of(unsubmitted), Reason.HANDOVER, WAKE_NS)

    callers = pick(events.lane, submits, main.lane)
    for own in rows_by(callers):
        _link_resumptions(needs, next(thread for thread in threads if thread.lane == callers[own[0]]), rows[own])
    for deadlines, reason in (
        (start_of(events.rows(part, events.has_role(Role.OPTIMIZER_STEP))), Reason.HANDOVER),
        (end_of(events.rows(part, events.is_mark, events.on_host)), Reason.STEP_END),
    ):
        deadline = np.append(deadlines, NO_ROW)[np.searchsorted(events.time_of(deadlines), events.ends(rows))]
        same_step = events.step[deadline // 2] == events.step[rows]
        needs.add(end_of(rows[same_step]), deadline[same_step], reason, WAKE_NS)


def _submits(events: Events, part: slice, collectives: Ints) -> Ints:
    """Pair collectives with the calls that submitted them: first in, first out."""
    calls = events.rows(part, events.has_role(Role.SUBMITS_COLLECTIVE), events.of_kind("operator"))
    in_order = pick(calls, _latest_in_order(run_of(events.start[calls], events.start[collectives])))
    # One call can start several collectives, which would push the pairing back into an earlier step.
    plausible = (in_order >= 0) & (events.step[in_order] == events.step[collectives])
    return np.where(plausible, in_order, last_before(events, calls, events.start[collectives]))


def _latest_in_order(latest: Ints) -> Ints:
    """Return the highest places that rise strictly and do not pass `latest`; -1 where none is left."""
    turn = np.arange(len(latest))
    # Each later entry needs a place of its own, so it holds this one back by the number of turns between them.
    spare_places = least_from_here(latest - turn)
    return np.asarray(np.maximum(turn + spare_places, NO_ROW))


def _link_resumptions(needs: Needs, thread: Thread, collectives: Ints) -> None:
    """Find the silences of `thread` that each of `collectives` ended."""
    events = needs.events
    ends, lengths = events.ends(collectives), events.duration[collectives]
    times = np.append(thread.times, FAR_AHEAD)
    linked = np.zeros(len(collectives), dtype=bool)
    # A worker wakes its caller before it closes its own event, so the silence can also end a little earlier.
    for early_ns in (0, _SHORTEST_WAIT_NS // 4, _SHORTEST_WAIT_NS, 4 * _SHORTEST_WAIT_NS):
        place = np.maximum(np.searchsorted(thread.times, ends - early_ns), 1)
        waited = np.minimum(ends, times[place]) - np.maximum(times[place - 1], events.start[collectives])
        owner = np.append(thread.owners, NO_ROW)[place]
        found = (
            ~linked
            & (waited >= np.maximum(np.minimum(_SHORTEST_WAIT_NS, lengths // 2), 2 * early_ns))
            & (times[place] - ends <= np.maximum(waited, _SLOWEST_WAKE_NS))
            & ~pick(events.has_role(Role.TENSOR_WORK, Role.LOADER), owner, False)
        )
        needs.add(end_of(collectives[found]), thread.at(place[found]), Reason.HANDOVER, WAKE_NS)
        linked |= found
