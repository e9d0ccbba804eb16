"""Host calls that wait for the device."""

import numpy as np

from profwidgets.analysis.prediction.moments import Events, end_of
from profwidgets.analysis.prediction.needs import WAKE_NS, Needs, Reason
from profwidgets.analysis.prediction.streams import ROUNDING_NS, Device, last_before, last_done
from profwidgets.meaning.roles import Role
from profwidgets.model import labels, links
from profwidgets.model.arrays import NO_ROW, Ints, Mask, pick, run_starts

# The host's clock and the device's can disagree, so that a call seems to return before the work has ended.
_SKEW_NS = 20_000
_DEVICE_SYNC_SKEW_NS = 1_000_000  # such a call surely waits for all earlier work, so more can be forgiven
_LONG_CALL_NS = 50_000  # a call that waits for nothing takes 5 to 20 µs
_FULL_QUEUE = 500
"""Drivers hold about a thousand tasks. A slow launch with fewer than this pending has another cause."""


def is_sync(events: Events) -> Mask:
    return links.outermost(events.parent, events.has_role(Role.SYNC))


def link_blocking_calls(needs: Needs, device: Device, part: slice, syncs: Mask) -> Ints:
    """Add what each blocking call of `part` waits for, and return those calls."""
    events = device.events
    calls = events.rows(part, syncs)
    # Where no synchronisation is recorded, the operators that hold one stand in.
    if not len(calls) and events.is_dequeue[part].any():
        _link_if_seen_waiting(needs, device, events.rows(part, events.has_role(Role.READS_DEVICE)))
    return np.concatenate(
        [
            _link_syncs(needs, device, part, calls),
            _link_if_seen_waiting(needs, device, events.rows(part, events.has_role(Role.FREE))),
            _link_copies(needs, device),
            _link_full_queue(needs, device),
        ]
    )


def _link_syncs(needs: Needs, device: Device, part: slice, calls: Ints) -> Ints:
    events = device.events
    whole, on_event = events.has_role(Role.DEVICE_SYNC)[calls], events.has_role(Role.EVENT_SYNC)[calls]
    described = _description(events, part, calls)
    stream_lane = np.where(
        pick(events.has_role(Role.STREAM_SYNC_RECORD), described, False), events.lane[described], NO_ROW
    )
    for stream in device.streams:
        sure = calls[whole | (stream_lane == events.lane[stream.tasks[0]])]
        task, _ = last_done(stream, events.start[sure], events.ends(sure) + _DEVICE_SYNC_SKEW_NS)
        needs.add_after(task, end_of(sure), Reason.SYNC, WAKE_NS)

    unnamed = calls[~whole & ~on_event & (stream_lane < 0)]
    task = device.awaited(events.start[unnamed], events.ends(unnamed) + _SKEW_NS, drained_first=True)
    needs.add_after(task, end_of(unnamed), Reason.SYNC, WAKE_NS)

    waits = calls[on_event]
    records = events.rows(part, events.has_role(Role.EVENT_RECORD))
    record = links.either(
        pick(events.origin, described[on_event]), last_before(events, records, events.start[waits]), waits
    )
    task = device.awaited(events.start[record], events.ends(waits) + ROUNDING_NS)
    needs.add_after(task, end_of(waits), Reason.SYNC, WAKE_NS)
    return calls


def _description(events: Events, part: slice, calls: Ints) -> Ints:
    """Return the row that says what each call waited for, or -1."""
    rows = events.rows(part, events.has_role(Role.STREAM_SYNC_RECORD, Role.EVENT_SYNC_RECORD))
    found = links.look_up(calls, events.start[calls], known_ids=events.launcher[rows], known_times=events.start[rows])
    return pick(rows, found)


def _link_if_seen_waiting(needs: Needs, device: Device, calls: Ints) -> Ints:
    """Link those of `calls`, which wait only at times, during which a stream ran dry."""
    events = device.events
    task = device.awaited(events.ends(calls), events.ends(calls), drained_first=True)
    is_last = events.ends(task) == events.ends(device.awaited(events.ends(calls), events.ends(calls)))
    waited = (task >= 0) & is_last & (events.ends(task) > events.start[calls] + _LONG_CALL_NS)
    needs.add_after(task[waited], end_of(calls[waited]), Reason.SYNC, WAKE_NS)
    return calls.compress(waited)


def _link_copies(needs: Needs, device: Device) -> Ints:
    """Whatever its name says, a call that copies pageable memory returns only when the copy is nearly done."""
    events = device.events
    wanted = events.of_kind("copy")[device.tasks] & (device.calls >= 0) & events.has_role(Role.COPY_CALL)[device.calls]
    calls: Ints = device.calls[wanted]
    copies = device.tasks[wanted]
    is_long = events.duration[calls] > _LONG_CALL_NS
    by_name = events.has_role(Role.PAGEABLE_READ)[copies] | ~events.has_role(Role.ASYNCHRONOUS)[calls]
    stays_on_device = labels.among(events.frame["op_type"], "device_to_device")[copies]
    blocks = (is_long & (events.start[copies] < events.ends(calls))) | (
        by_name & (events.ends(copies) <= events.ends(calls) + _SKEW_NS) & ~stays_on_device
    )
    needs.add_after(copies[blocks], end_of(calls[blocks]), Reason.BLOCKING_COPY, WAKE_NS)
    return calls.compress(blocks)


def _link_full_queue(needs: Needs, device: Device) -> Ints:
    """When the driver's queue is full, a launch returns only once the device has made room."""
    events = device.events
    calls: Ints = np.sort(device.calls[device.calls >= 0])
    calls = calls[run_starts(calls)]
    calls = calls[
        events.of_kind("runtime")[calls] & (events.origin[calls] < 0) & ~events.has_role(Role.GRAPH_LAUNCH)[calls]
    ]
    if len(device.tasks) < _FULL_QUEUE or not len(calls):
        return calls[:0]
    by_end = device.tasks[np.argsort(events.ends(device.tasks), kind="stable")]
    ends, durations = events.ends(by_end), events.duration[calls]
    done_before, done_after = np.searchsorted(ends, events.start[calls]), np.searchsorted(ends, events.ends(calls))
    pending = np.searchsorted(np.sort(device.issued), events.start[calls]) - done_before
    held = (pending >= _FULL_QUEUE) & (done_after > done_before) & (durations > 3 * np.quantile(durations, 0.1))
    needs.add_after(by_end[done_after[held] - 1], end_of(calls[held]), Reason.FULL_QUEUE, WAKE_NS)
    return calls.compress(held)
