"""A run of JSON events to columns. Worker processes import this module, and start sooner for its lack of numpy."""

import math
import re
import struct
from collections import defaultdict
from itertools import count
from typing import Any, Literal, NamedTuple, SupportsBytes, TypedDict

import msgspec

from profwidgets.readers.chrome.pieces import BOUNDARY
from profwidgets.readers.collector import collector_paused
from profwidgets.readers.values import ABSENT, whole_number

_NO_JSON = msgspec.Raw(b"")
_NO_ARGUMENTS: dict[str, Any] = {}
_SEPARATORS = re.compile(rb"[\s,]*")
_TIMED_PHASES = frozenset("XBEM")
_PACKED_ABSENT = struct.pack("<q", ABSENT)
_RUN_BYTES = 256 << 10
"""The objects of so much text stay in the processor's cache, which saves a fifth of the time."""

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
_RAW_KEYS = {"dims": "Input Dims", "types": "Input type"}
NUMBERS = (*_NUMBER_KEYS, "flow")


class Signature(NamedTuple):
    """All that an event has in common with its repeats. A trace of millions of events has a few thousand."""

    ph: str
    cat: str
    name: str
    pid: Any
    tid: Any
    label: Any = None
    task_type: Any = None
    data_type: Any = None
    elements: Any = None
    copied: Any = None
    copied_by_dma: Any = None
    copied_by_task: Any = None
    copied_on_npu: Any = None
    direction: Any = None
    direction_on_npu: Any = None
    collective: Any = None
    message_elements: Any = None
    message_dtype: Any = None
    group: Any = None
    group_role: Any = None
    group_ranks: Any = None
    rank: Any = None
    forward_thread: Any = None
    device_type: Any = None
    dims: bytes = b""
    types: bytes = b""


# Arguments are free-form, so none has a type that could make its event fail.
Arguments = TypedDict(  # type: ignore[misc]
    "Arguments",
    dict.fromkeys([*_NUMBER_KEYS.values(), *_ARGUMENT_KEYS.values()], Any)
    | dict.fromkeys(_RAW_KEYS.values(), msgspec.Raw),
    total=False,
)


class Event(msgspec.Struct, gc=False):
    ph: Phase
    cat: str | None = ""
    name: str | int | None = ""
    pid: int | str | float | None = None
    tid: int | str | float | None = None
    ts: msgspec.Raw = _NO_JSON
    dur: Any = math.nan
    id: Any = ABSENT
    args: Arguments | None = None


class Batch(NamedTuple):
    """Events as columns.

    Attributes:
        signatures: The signature of each code, as `read_signature` takes it.
        starts: The digits of `ts`, each followed by a NUL.
        codes, durations, numbers: Packed, little-endian, as integers of 64 bits; the durations as floats.
    """

    signatures: list[bytes]
    codes: bytearray
    starts: bytearray
    durations: bytearray
    numbers: dict[str, bytearray]


_DECODER = msgspec.json.Decoder(list[Event])
_SIGNATURE_DECODER = msgspec.json.Decoder(tuple[str, str | None, Any, Any, Any, Arguments | None])
_FIELDS = {key: field for field, key in (_ARGUMENT_KEYS | _RAW_KEYS).items()}
_encode = msgspec.json.Encoder().encode


def decode_events(text: bytes | memoryview) -> list[Event] | None:
    """Return the events of a comma-separated run, or None unless all of it is whole events."""
    first = _SEPARATORS.match(text).end()  # type: ignore[union-attr]
    try:
        return _DECODER.decode(b"".join([b"[", memoryview(text)[first:], b"]"]))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


@collector_paused()
def decode_piece(piece: SupportsBytes) -> Batch | None:
    text, start, builder = memoryview(bytes(piece)), 0, _Builder()
    while start < len(text):
        stop = boundary.end() if (boundary := BOUNDARY.search(text, start + _RUN_BYTES)) else len(text)
        if (events := decode_events(text[start:stop])) is None:
            return None
        builder.add(events)
        start = stop
    return builder.batch()


def to_batch(events: list[Event]) -> Batch:
    builder = _Builder()
    builder.add(events)
    return builder.batch()


class _Builder:
    def __init__(self) -> None:
        self._signatures: dict[bytes, int] = defaultdict(count().__next__)
        self._codes, self._starts, self._durations = bytearray(), bytearray(), bytearray()
        self._numbers: dict[str, bytearray] = defaultdict(bytearray)

    def add(self, events: list[Event]) -> None:
        """Keep the spans, names, memory samples and Ascend's launch flows; counters and other flows repeat them."""
        events = [e for e in events if e.ph in _TIMED_PHASES or e.cat == "async_npu" or e.name == "[memory]"]
        arguments: list[Any] = [e.args or _NO_ARGUMENTS for e in events]
        used = set().union(*arguments)
        for field, key in _NUMBER_KEYS.items():
            if key in used:
                self._number(field).extend(_integers([given.pop(key, ABSENT) for given in arguments]))
        if (flows := [e.id for e in events]).count(ABSENT) < len(flows):
            self._number("flow").extend(_integers(flows))
        # Without its numbers, an event is like many others. One text is quicker to look up than its many values.
        codes = self._signatures
        self._codes += _integers([codes[_encode((e.ph, e.cat, e.name, e.pid, e.tid, e.args))] for e in events])
        self._starts += b"\0".join([e.ts for e in events] + [_NO_JSON]).replace(b'"', b"")
        self._durations += _reals([e.dur for e in events])

    def batch(self) -> Batch:
        numbers = {field: self._number(field) for field in self._numbers}
        return Batch(list(self._signatures), self._codes, self._starts, self._durations, numbers)

    def _number(self, field: str) -> bytearray:
        """Return a column, filled up for the events that lacked it."""
        column = self._numbers[field]
        column += _PACKED_ABSENT * ((len(self._codes) - len(column)) // len(_PACKED_ABSENT))
        return column


def read_signature(text: bytes) -> Signature:
    phase, category, name, pid, tid, arguments = _SIGNATURE_DECODER.decode(text)
    known = {_FIELDS[key]: _hashable(value) for key, value in (arguments or _NO_ARGUMENTS).items()}
    return Signature(phase, category or "", "" if name is None else str(name), pid, tid, **known)


def _hashable(value: Any) -> Any:
    if isinstance(value, msgspec.Raw):
        return bytes(value)
    return _encode(value).decode() if isinstance(value, list | dict) else value


def _reals(values: list[Any]) -> bytes:
    try:
        return struct.pack(f"<{len(values)}d", *values)
    except (struct.error, OverflowError):
        return _reals([_real_number(value) for value in values])


def _real_number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _integers(values: list[Any]) -> bytes:
    try:
        return struct.pack(f"<{len(values)}q", *values)
    except struct.error:
        return _integers([ABSENT if (number := whole_number(value)) is None else number for value in values])
