"""A run of JSON events to columns. Worker processes import this module, so it stays clear of pandas."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, count
from operator import itemgetter
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from profwidgets.model.arrays import Floats, Ints
from profwidgets.readers.values import ABSENT, whole_number

_NO_JSON = msgspec.Raw(b"")
_SEPARATORS = re.compile(rb"[\s,]*")
_TIMED_PHASES = frozenset("XBEM")

# An event of any other phase is damaged, and is counted as such.
Phase = Literal[
    "X", "B", "E", "M", "i", "I", "C", "s", "t", "f", "b", "n", "e", "S",
    "T", "p", "F", "P", "N", "O", "D", "V", "v", "R", "c", "(", ")", "=",
]  # fmt: skip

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
NUMBERS = (*_NUMBER_KEYS, "flow", "duration_ns")
_LONGEST_MICROSECONDS = 2**43  # up to here a float holds every nanosecond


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
    ph: Phase
    cat: str | None = ""
    name: str | int | None = ""
    pid: int | str | float | None = None
    tid: int | str | float | None = None
    ts: msgspec.Raw = _NO_JSON
    dur: Any = None
    id: Any = ABSENT
    args: Arguments | None = None  # type: ignore[valid-type]


class Batch(NamedTuple):
    """Events as columns.

    Row `i` has the signature `signatures[codes[i]]`, cut down to the `fields` that this run of events uses.
    `starts` are the digits of `ts`, each followed by a NUL.
    """

    fields: tuple[str, ...]
    signatures: list[tuple[Any, ...]]
    codes: Ints
    starts: bytes
    numbers: dict[str, Ints]


_DECODER = msgspec.json.Decoder(list[Event])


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
    columns = _columns(events, Event.__struct_fields__)
    columns |= _columns([found or _NO_ARGUMENTS for found in columns["args"]], Arguments.__struct_fields__)
    shared = {field: columns[field] for field in ("ph", "cat", "name", "pid", "tid")}
    shared |= {field: list(map(bytes, columns[field])) for field in ("dims", "types")}
    shared |= {field: _hashable(columns[field]) for field in _ARGUMENT_KEYS if _has_other_than(None, columns[field])}
    seen: defaultdict[tuple[Any, ...], int] = defaultdict(count().__next__)
    codes = np.fromiter(map(seen.__getitem__, zip(*shared.values(), strict=True)), dtype=np.int32, count=len(events))
    columns["flow"] = columns["id"]
    numbers = {
        name: _integers(columns[name]) for name in (*_NUMBER_KEYS, "flow") if _has_other_than(ABSENT, columns[name])
    }
    numbers["duration_ns"] = _durations(columns["dur"])
    return Batch(tuple(shared), list(seen), codes, b"\0".join([*columns["ts"], b""]).replace(b'"', b""), numbers)


def signature_maker(fields: tuple[str, ...]) -> Callable[[tuple[Any, ...]], Signature]:
    """Return what makes a whole signature of a batch's values for `fields`."""
    others = itemgetter(*(fields.index(field) if field in fields else -1 for field in Signature._fields[3:]))

    def make(values: tuple[Any, ...]) -> Signature:
        phase, category, name = values[:3]
        return Signature(phase, category or "", "" if name is None else str(name), *others((*values, None)))

    return make


def _columns(records: Sequence[Any], fields: tuple[str, ...]) -> dict[str, list[Any]]:
    cells = list(chain.from_iterable(map(msgspec.structs.astuple, records)))
    return {field: cells[place :: len(fields)] for place, field in enumerate(fields)}


def _has_other_than(default: object, values: list[Any]) -> bool:
    return values != [default] * len(values)


def _durations(values: list[Any]) -> Ints:
    try:
        microseconds: Floats = np.array(values, dtype=np.float64).reshape(len(values))
    except (TypeError, ValueError, OverflowError):
        microseconds = np.array([_real_number(value) for value in values], dtype=np.float64)
    fraction, whole = np.modf(np.where(np.abs(microseconds) < _LONGEST_MICROSECONDS, microseconds, -1.0))
    return np.asarray(whole.astype(np.int64) * 1000 + np.rint(fraction * 1000).astype(np.int64))


def _real_number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def _hashable(values: list[Any]) -> list[Any]:
    try:
        hash(tuple(values))
    except TypeError:
        return [msgspec.json.encode(value).decode() if isinstance(value, list | dict) else value for value in values]
    return values


def _integers(values: list[Any]) -> Ints:
    try:
        return np.fromiter(values, dtype=np.int64, count=len(values))
    except (TypeError, ValueError, OverflowError):
        return np.array([ABSENT if (number := whole_number(v)) is None else number for v in values], dtype=np.int64)
