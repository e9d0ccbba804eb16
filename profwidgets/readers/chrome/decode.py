"""A run of JSON events to columns. Worker processes import this module, so it stays clear of pandas."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from profwidgets.model.arrays import Ints

ABSENT = -(2**63)
_NO_JSON = msgspec.Raw(b"")
_SEPARATORS = re.compile(rb"[\s,]*")
_TIMED_PHASES = frozenset("XBEM")

_ARGUMENT_KEYS = {
    "label": "name",
    "task_type": "Task Type",
    "data_type": "data_type",
    "elements": "count",
    "copied": "bytes",
    "copied_by_dma": "size",
    "copied_by_task": "size(Byte)",
    "copied_on_npu": "data size(Byte)",
    "direction": "direction",
    "direction_on_npu": "memcpy direction",
    "collective": "Collective name",
    "message_elements": "In msg nelems",
    "message_dtype": "dtype",
    "group": "Process Group Name",
    "group_role": "Process Group Description",
    "group_ranks": "Process Group Ranks",
    "rank": "rank",
    "forward_thread": "Fwd thread id",
    "device_type": "Device Type",
    "device_id": "Device Id",
}
_NUMBER_KEYS = {
    "correlation": "correlation",
    "queue_id": "correlation_id",
    "connection": "connection_id",
    "sequence": "Sequence number",
    "call_order": "External id",
    "awaited": "wait_on_cuda_event_record_corr_id",
    "allocated": "Bytes",
    "total_allocated": "Total Allocated",
}
NUMBERS = (*_NUMBER_KEYS, "flow")


class Signature(NamedTuple):
    """All that an event has in common with its repeats. A trace of millions of events has a few thousand."""

    ph: str
    cat: str
    name: str
    pid: Any
    tid: Any
    label: Any
    task_type: Any
    data_type: Any
    elements: Any
    copied: Any
    copied_by_dma: Any
    copied_by_task: Any
    copied_on_npu: Any
    direction: Any
    direction_on_npu: Any
    collective: Any
    message_elements: Any
    message_dtype: Any
    group: Any
    group_role: Any
    group_ranks: Any
    rank: Any
    forward_thread: Any
    device_type: Any
    device_id: Any
    dims: bytes
    types: bytes


# Arguments are free-form, so none has a type that could make its event fail.
Arguments = msgspec.defstruct(
    "Arguments",
    [(field, Any, None) for field in _ARGUMENT_KEYS]
    + [(field, Any, ABSENT) for field in _NUMBER_KEYS]
    + [("dims", msgspec.Raw, _NO_JSON), ("types", msgspec.Raw, _NO_JSON)],
    rename={**_ARGUMENT_KEYS, **_NUMBER_KEYS, "dims": "Input Dims", "types": "Input type"},
    frozen=True,
    gc=False,
)
_NO_ARGUMENTS = Arguments()


class Event(msgspec.Struct, gc=False):
    ph: str
    cat: str | None = ""
    name: str | int | None = ""
    pid: int | str | float | None = None
    tid: int | str | float | None = None
    ts: msgspec.Raw = _NO_JSON
    dur: msgspec.Raw = _NO_JSON
    id: Any = ABSENT
    args: Arguments | None = None  # type: ignore[valid-type]


class Batch(NamedTuple):
    """Events as columns. `starts` and `durations` are their digits, each followed by a NUL."""

    signatures: list[tuple[Any, ...]]
    codes: Ints
    starts: bytes
    durations: bytes
    numbers: dict[str, Ints]


_DECODER = msgspec.json.Decoder(list[Event])
_SHARED_FIELDS = attrgetter("ph", "cat", "name", "pid", "tid")


def decode_events(text: bytes) -> list[Event] | None:
    """Return the events of a comma-separated run, or None unless all of it is whole events."""
    first = _SEPARATORS.match(text).end()  # type: ignore[union-attr]
    try:
        return _DECODER.decode(b"".join([b"[", memoryview(text)[first:], b"]"]))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


def decode_piece(text: bytes) -> Batch | None:
    events = decode_events(text)
    return None if events is None else to_batch(events)


def to_batch(events: list[Event]) -> Batch:
    """Keep the spans, names, memory samples and Ascend's launch flows; counters and other flows repeat them."""
    events = [e for e in events if e.ph in _TIMED_PHASES or e.cat == "async_npu" or e.name == "[memory]"]
    rows = map(msgspec.structs.astuple, [event.args or _NO_ARGUMENTS for event in events])
    columns = dict(zip(Arguments.__struct_fields__, zip(*rows, strict=True), strict=False))
    if not events:
        return Batch([], np.empty(0, dtype=np.int32), b"", b"", {})
    used = [field for field in _ARGUMENT_KEYS if columns[field].count(None) < len(events)]
    keys = zip(
        map(_SHARED_FIELDS, events),
        map(bytes, columns["dims"]),
        map(bytes, columns["types"]),
        *(_hashable(columns[field]) for field in used),
        strict=True,
    )
    seen: defaultdict[tuple[Any, ...], int] = defaultdict(count().__next__)
    codes = np.fromiter(map(seen.__getitem__, keys), dtype=np.int32, count=len(events))
    blank = dict.fromkeys(_ARGUMENT_KEYS)
    signatures = [
        (
            ph,
            cat or "",
            "" if name is None else str(name),
            pid,
            tid,
            *(blank | dict(zip(used, values, strict=True))).values(),
            dims,
            types,
        )
        for (ph, cat, name, pid, tid), dims, types, *values in seen
    ]
    columns["flow"] = tuple(map(attrgetter("id"), events))
    numbers = {name: _integers(columns[name]) for name in NUMBERS if columns[name].count(ABSENT) < len(events)}
    return Batch(signatures, codes, _digits(events, "ts"), _digits(events, "dur"), numbers)


def _digits(events: list[Event], field: str) -> bytes:
    return b"\0".join([*map(attrgetter(field), events), b""]).replace(b'"', b"")


def _hashable(values: tuple[Any, ...]) -> Sequence[Any]:
    try:
        hash(values)
    except TypeError:
        return [msgspec.json.encode(value).decode() if isinstance(value, list | dict) else value for value in values]
    return values


def _integers(values: tuple[Any, ...]) -> Ints:
    try:
        return np.fromiter(values, dtype=np.int64, count=len(values))
    except (TypeError, ValueError, OverflowError):
        return np.array([ABSENT if (number := whole_number(v)) is None else number for v in values], dtype=np.int64)


def whole_number(value: Any) -> int | None:
    """Return a JSON value as an integer of 64 bits, if it is one."""
    try:
        number = int(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if abs(number) < 2**63 else None
