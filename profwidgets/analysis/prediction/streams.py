"""What device work waits for: its launch, its stream, and other streams."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from profwidgets.analysis.prediction.moments import Events, end_of, start_of
from profwidgets.analysis.prediction.needs import Needs, Reason
from profwidgets.meaning.roles import Role
from profwidgets.model import links, schema
from profwidgets.model.arrays import (
    FAR_AHEAD,
    LONG_AGO,
    NO_ROW,
    Ints,
    Mask,
    least_from_here,
    marked,
    pick,
    rows_by,
    run_of,
)

ROUNDING_NS = 2_000  # older profilers round a start and a duration to a microsecond each
# Typical of current devices, and used only where the recording shows none of its own.
_USUAL_GAP_NS = 1_000
_USUAL_LATENCY_NS = 5_000
_PROMPT_NS = 30_000
"""A task that starts this soon after another stream's ended, and was ready before, waited for it."""
_STALL_NS = 5_000  # launch latency varies by about so much, so a shorter delay needs no other cause


def launch_calls(events: Events) -> Ints:
    """Return for each device task the host call that put it on its stream, or -1.

    On Ascend that is not the launching operator but a call on the task queue's thread.
    """
    tasks = np.flatnonzero(events.on_device & ~events.has_role(Role.SYNC_RECORD))
    dequeues = np.flatnonzero(events.is_dequeue)
    queued = links.look_up(
        events.launcher[tasks],
        events.start[tasks],
        known_ids=events.parent[events.origin[dequeues]],
        known_times=events.start[dequeues],
    )
    queued[events.launcher[tasks] < 0] = NO_ROW
    calls = np.full(len(events), NO_ROW, dtype=np.int32)
    calls[tasks] = links.either(events.origin[tasks], pick(dequeues, queued), events.launcher[tasks])
    return calls


@dataclass(frozen=True)
class Stream:
    """A lane's tasks in order, with the time by which each had been issued and by which it had finished."""

    tasks: Ints
    issued: Ints
    finished: Ints


class Device:
    """The streams of one part. `tasks`, `calls` and `issued` list them end to end."""

    def __init__(self, events: Events, tasks: Ints, calls: Ints) -> None:
        self.events = events
        self.streams = [self._stream(rows, calls[rows]) for rows in events.by_lane(tasks)]
        self.by_lane = {events.lane[stream.tasks[0]]: stream for stream in self.streams}
        self.tasks = np.concatenate([stream.tasks for stream in self.streams])
        self.issued = np.concatenate([stream.issued for stream in self.streams])
        self.previous = np.concatenate([np.append(NO_ROW, stream.tasks[:-1]) for stream in self.streams])
        self.free_at = np.concatenate([np.append(LONG_AGO, stream.finished[:-1]) for stream in self.streams])
        self.calls = calls[self.tasks]
        self.gap_ns = self._usual_gap()

    def _stream(self, tasks: Ints, calls: Ints) -> Stream:
        issued = np.where(calls >= 0, self.events.start[calls], self.events.start[tasks])
        is_backlog = (np.cumsum(calls >= 0) == 0) & (self.events.step[tasks] == schema.NO_STEP) & (calls >= 0).any()
        issued[is_backlog] = LONG_AGO
        return Stream(tasks, least_from_here(issued), np.maximum.accumulate(self.events.ends(tasks)))

    def _usual_gap(self) -> int:
        """The pause between two tasks of which the second was queued in good time."""
        gaps = self.events.start[self.tasks] - self.free_at
        queued = gaps[(self.issued < self.free_at - _PROMPT_NS) & (gaps >= 0) & (gaps < _PROMPT_NS)]
        return int(np.median(queued)) if len(queued) else _USUAL_GAP_NS

    def awaited(
        self,
        issued_by: Ints,
        finished_by: Ints,
        *,
        not_on: Ints | None = None,
        drained_first: bool = False,
        of_use_after: Ints | None = None,
    ) -> Ints:
        """Return the task that finished last among those issued and finished by the given times, or -1.

        With `drained_first`, a stream that had nothing else pending comes before one that was still busy. A task that
        finished by `of_use_after` need not be found.
        """
        not_on = np.full(len(issued_by), NO_ROW) if not_on is None else not_on
        tasks, issued, next_issued, finished = self._by_finish
        first = np.zeros_like(issued_by) if of_use_after is None else np.searchsorted(finished, of_use_after, "right")
        place = np.searchsorted(finished, finished_by, side="right") - 1
        pending = np.flatnonzero(place >= first)
        # Mostly it is one of the last to finish. Trying as many as there are streams costs no more than asking each.
        for _ in self.streams:
            at, by = place[pending], issued_by[pending]
            fits = (issued[at] <= by) & (self.events.lane[tasks[at]] != not_on[pending])
            if drained_first:
                fits &= next_issued[at] > by
            place[pending[~fits]] -= 1
            if not len(pending := pending[~fits & (at > first[pending])]):
                break
        found = pick(tasks, np.where(place >= first, place, NO_ROW))
        is_within_another = (found >= 0) & (self.events.ends(found) < finished[place])
        is_open = marked(pending, len(found)) | is_within_another | ((found < 0) & drained_first)
        if is_open.any():
            found[is_open] = self._ask_streams(issued_by[is_open], finished_by[is_open], not_on[is_open], drained_first)
        return found

    @cached_property
    def _by_finish(self) -> list[Ints]:
        """All tasks as they finished, with when each was issued, when its stream's next one was, and when it finished.

        Of those that finished together, the first stream's comes last.
        """
        columns = [
            (stream.tasks, stream.issued, np.append(stream.issued[1:], FAR_AHEAD), stream.finished)
            for stream in reversed(self.streams)
        ]
        joined = [np.concatenate(pieces) for pieces in zip(*columns, strict=True)]
        order = np.argsort(joined[-1], kind="stable")
        return [column[order] for column in joined]

    def _ask_streams(self, issued_by: Ints, finished_by: Ints, not_on: Ints, drained_first: bool) -> Ints:
        best, best_score = np.full(len(issued_by), NO_ROW), np.full(len(issued_by), LONG_AGO)
        for stream in self.streams:
            task, is_drained = last_done(stream, issued_by, finished_by)
            score = self.events.ends(task) - finished_by
            if drained_first:
                score[~is_drained] -= FAR_AHEAD // 2
            better = (task >= 0) & (score > best_score) & (not_on != self.events.lane[stream.tasks[0]])
            best[better], best_score[better] = task[better], score[better]
        return best


def last_done(stream: Stream, issued_by: Ints, finished_by: Ints) -> tuple[Ints, Mask]:
    """Return the stream's last task that was issued and finished by then, and whether it was the last one issued."""
    issued = np.searchsorted(stream.issued, issued_by, side="right")
    finished = np.searchsorted(stream.finished, finished_by, side="right")
    return pick(stream.tasks, np.minimum(issued, finished) - 1), issued <= finished


def last_before(events: Events, rows: Ints, times: Ints) -> Ints:
    """Return for each of `times` the last of `rows`, which are in order, that had started; or -1."""
    return pick(rows, run_of(events.start[rows], times))


def link_device(needs: Needs, device: Device, part: slice) -> None:
    _link_order(needs, device)
    ready = np.maximum(_link_launches(needs, device), device.free_at + device.gap_ns)
    _link_stalls(needs, device, part, device.events.start[device.tasks] - ready > _STALL_NS, ready)
    _link_wait_calls(needs, device, part)
    _link_wait_tasks(needs, device)
    _link_collectives(needs, device)


def _link_order(needs: Needs, device: Device) -> None:
    events, tasks = device.events, device.tasks
    computing = tasks[~events.of_kind("collective")[tasks]]
    needs.add(start_of(computing), end_of(computing), Reason.TASK, owner=computing)
    needs.add_after(device.previous, start_of(tasks), Reason.STREAM, device.gap_ns)
    for stream in device.streams:
        # Tasks of one stream can overlap; what follows both also follows the longer.
        places = np.arange(len(stream.tasks))
        longest = np.maximum.accumulate(np.where(events.ends(stream.tasks) == stream.finished, places, 0))[:-1]
        later = np.flatnonzero((longest < places[:-1]) & (stream.finished[:-1] <= events.start[stream.tasks[1:]]))
        needs.add(end_of(stream.tasks[longest[later]]), start_of(stream.tasks[later + 1]), Reason.STREAM, device.gap_ns)
        is_collective = events.of_kind("collective")[stream.tasks]
        for alike in (np.flatnonzero(is_collective), np.flatnonzero(~is_collective)):
            apart = np.flatnonzero(np.diff(alike) > 1)
            needs.add_after(stream.tasks[alike[apart]], start_of(stream.tasks[alike[apart + 1]]), Reason.IMPLIED)


def _link_launches(needs: Needs, device: Device) -> Ints:
    """Return the time by which each task could have started, as far as its launch goes."""
    events, launched = device.events, device.calls >= 0
    starts, called = events.start[device.tasks], events.start[device.calls]
    returned = np.where(events.ends(device.calls) <= starts, events.ends(device.calls), called)
    found_idle = launched & (device.free_at <= called)
    latency = np.full(len(starts), _USUAL_LATENCY_NS)
    for alike in (returned == called, returned != called):
        if (found_idle & alike).any():
            # The lower quartile, because some of these tasks also waited for another stream.
            latency[alike] = max(int(np.quantile((starts - returned)[found_idle & alike], 0.25)), 0)
    needs.add_after(device.calls, start_of(device.tasks), Reason.LAUNCH, latency)
    # A device clock that runs behind shows tasks before their call. They still follow the operator that asked.
    early = device.tasks[launched & (starts < called)]
    needs.add(start_of(events.launcher[early]), start_of(early), Reason.IMPLIED)
    return np.where(launched, returned + latency, LONG_AGO)


def _link_stalls(needs: Needs, device: Device, part: slice, stalled: Mask, ready: Ints) -> None:
    """Find what held up the tasks that started later than their launch and their stream explain."""
    events, tasks = device.events, device.tasks[stalled]
    starts = events.start[tasks]
    has_host = (device.calls >= 0).any()
    earliest = np.maximum(ready[stalled], starts - _PROMPT_NS) if has_host else ready[stalled]
    explains = np.zeros(len(tasks), dtype=bool)
    for finished_by in (starts, starts + ROUNDING_NS):
        other = device.awaited(device.issued[stalled], finished_by, not_on=events.lane[tasks], of_use_after=earliest)
        found = ~explains & (other >= 0) & (events.ends(other) > earliest)
        needs.add_after(other[found], start_of(tasks[found]), Reason.STREAM_WAIT, device.gap_ns)
        explains |= found
    if has_host:
        # With its launch unrecorded, a task is taken to follow from the last call that the host made.
        strays = tasks[~explains & (device.calls[stalled] < 0) & (events.step[tasks] != schema.NO_STEP)]
        calls = last_before(events, events.rows(part, events.of_kind("runtime")), events.start[strays])
        needs.add_after(calls, start_of(strays), Reason.LAUNCH)


def _link_wait_calls(needs: Needs, device: Device, part: slice) -> None:
    """Add the waits between streams that the host asked for, whether or not they held anything up."""
    events = device.events
    recorded = events.rows(part, events.has_role(Role.STREAM_WAIT_RECORD))
    recorded = recorded[events.launcher[recorded] >= 0]
    waiting = np.full(len(recorded), NO_ROW)
    for here in rows_by(events.lane[recorded]):
        if stream := device.by_lane.get(events.lane[recorded[here[0]]]):
            waiting[here] = _next_issued(stream.tasks, stream.issued, events.start[events.launcher[recorded[here]]])
    asked_at = events.start[links.either(events.origin[recorded], events.launcher[recorded])]
    _link_waits(needs, device, waiting, asked_at)

    if len(recorded) or _wait_tasks(device).any():
        return
    # The stream that waits is not recorded: it is taken to be the next that the thread launches on.
    for calls in events.by_lane(events.rows(part, events.has_role(Role.STREAM_WAIT_CALL))):
        own = np.flatnonzero((device.calls >= 0) & (events.lane[device.calls] == events.lane[calls[0]]))
        own = own[np.argsort(device.issued[own], kind="stable")]
        waiting = _next_issued(device.tasks[own], device.issued[own], events.start[calls])
        _link_waits(needs, device, waiting, events.start[calls])


def _next_issued(tasks: Ints, issued: Ints, times: Ints) -> Ints:
    return np.append(tasks, NO_ROW)[np.searchsorted(issued, times)]


def _link_waits(needs: Needs, device: Device, tasks: Ints, asked_at: Ints) -> None:
    events = device.events
    finished_by = events.start[tasks] + ROUNDING_NS
    other = device.awaited(asked_at, finished_by, not_on=events.lane[tasks], drained_first=True)
    needs.add_after(other, start_of(tasks), Reason.STREAM_WAIT, device.gap_ns)


def _wait_tasks(device: Device) -> Mask:
    waits: Mask = device.events.has_role(Role.WAIT_TASK)[device.tasks]
    return waits


def _link_wait_tasks(needs: Needs, device: Device) -> None:
    """Ascend records a wait as a task, which ends when another stream gets far enough."""
    events, waits = device.events, _wait_tasks(device)
    tasks = device.tasks[waits]
    issued = np.where(device.calls[waits] >= 0, device.issued[waits], events.ends(tasks))
    other = device.awaited(issued, events.ends(tasks), not_on=events.lane[tasks])
    needs.add_after(other, end_of(tasks), Reason.STREAM_WAIT)


def _link_collectives(needs: Needs, device: Device) -> None:
    """A collective on a stream of its own needs the work before it.

    On Ascend it also holds up a stream that has only waits and records.
    """
    events = device.events
    computes = np.isin(events.lane[device.tasks], events.lane[device.tasks[events.of_kind("kernel")[device.tasks]]])
    launched = events.of_kind("collective")[device.tasks] & (device.calls >= 0) & ~computes
    _link_waits(needs, device, device.tasks[launched], device.issued[launched])
    groups = [stream for stream in device.streams if events.of_kind("collective")[stream.tasks].all()]
    for stream in device.streams:
        if events.of_kind("other")[stream.tasks].all():
            for group in groups:
                collective, is_drained = last_done(group, stream.issued, events.start[stream.tasks])
                needs.add_after(collective[is_drained], start_of(stream.tasks[is_drained]), Reason.STREAM_WAIT)
