"""A whole Chrome trace as columns, before any vendor's meaning is given to them."""

import codecs
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from profwidgets.model import labels, schema
from profwidgets.model.arrays import Ints, Mask, is_one_of
from profwidgets.model.errors import Problem
from profwidgets.model.prose import first_few
from profwidgets.readers import files, times, workers
from profwidgets.readers.chrome import decode, pieces
from profwidgets.readers.chrome.decode import Batch, Signature
from profwidgets.readers.chrome.salvage import Salvager
from profwidgets.readers.progress import Progress
from profwidgets.readers.values import ABSENT

_END_OF_EVENTS = re.compile(rb"[\s,]*(?=\])")


class Meaning(NamedTuple):
    """What a signature is in the event table."""

    side: str
    lane: str
    kind: str
    name: str
    op_type: str = ""
    shapes: str = ""
    dtypes: str = ""
    group: str = ""
    bytes: int | None = None


@dataclass
class Trace:
    """Row `i` has the signature `signatures[columns["code"][i]]`.

    The other columns are `start_ns`, `duration_ns` and those of `decode.NUMBERS`, with `ABSENT` for no value.
    `outside` is the text before and after the events.
    """

    file: str
    signatures: list[Signature] = field(default_factory=list)
    columns: dict[str, Ints] = field(default_factory=dict)
    outside: str = ""
    problems: list[Problem] = field(default_factory=list)
    is_cut_short: bool = False

    def rows_where(self, test: Callable[[Signature], object]) -> Mask:
        wanted = [code for code, signature in enumerate(self.signatures) if test(signature)]
        return is_one_of(self.columns["code"], wanted, len(self.signatures))

    def column(self, name: str, rows: Ints) -> Ints:
        values = self.columns[name]
        return _absent(len(rows)) if values.strides == (0,) else values.take(rows)

    def labels(self, rows: Ints, describe: Callable[[Signature], str]) -> pd.Categorical:
        texts = [describe(signature) for signature in self.signatures] if len(rows) else []
        return labels.from_codes(self.column("code", rows), texts)

    def names(self, of: str) -> dict[tuple[Any, Any], str]:
        """Return the labels that `process_name` or `thread_name` records give, by pid and tid."""
        return {(s.pid, s.tid): str(s.label) for s in self.signatures if s.ph == "M" and s.name == of}

    def events(self, interpret: Callable[[Signature], Meaning | None]) -> tuple[pd.DataFrame, Ints]:
        """Return the event table of the spans that `interpret` gives a meaning, and their rows in this trace."""
        meanings = [interpret(signature) if signature.ph == "X" else None for signature in self.signatures]
        wanted = np.array([meaning is not None for meaning in meanings], dtype=bool)[self.columns["code"]]
        on_device = np.array([bool(meaning and meaning.side == "device") for meaning in meanings], dtype=bool)
        rows = np.flatnonzero(self._with_usable_times(wanted, on_device[self.columns["code"]])).astype(np.int32)
        codes = self.column("code", rows)
        fields = pd.DataFrame([meaning or Meaning("", "", "", "") for meaning in meanings], dtype=object)
        columns: dict[str, Any] = {name: self.column(name, rows) for name in ("start_ns", "duration_ns")}
        if len(rows):
            columns["bytes"] = pd.array(fields.pop("bytes").tolist(), dtype="Int64").take(codes)
            columns |= {str(name): labels.from_codes(codes, fields[name].tolist()) for name in fields}
        return schema.table(schema.EVENTS, columns), rows

    def _with_usable_times(self, wanted: Mask, on_device: Mask) -> Mask:
        start = self.columns["start_ns"]
        usable = wanted & times.usable(start, self.columns["duration_ns"])
        # A driver that misses a timestamp writes 0; in a trace whose clock starts at 0, it is a real time.
        if start[usable & (start != 0)].min(initial=2**62) > 10**9:
            usable &= ~(on_device & (start == 0))
        if len(bad := np.flatnonzero(wanted & ~usable)):
            example = f"the first is named {self.signatures[self.columns['code'][bad[0]]].name[:80]!r}"
            self.problems.append(Problem(self.file, "left out an event with no valid time", len(bad), example))
        return usable


def header_value(text: str, key: str) -> Any:
    """Return the JSON value after `key` in `text`, whatever damage lies around it; None if there is none."""
    if found := re.search(rf'"{key}"\s*:\s*', text):
        with suppress(ValueError, RecursionError):
            return json.JSONDecoder().raw_decode(text, found.end())[0]
    return None


def read_trace(paths: Sequence[Path], executor: workers.Executor | None, progress: Progress) -> Trace:
    """Read the slices of one trace."""
    trace = Trace(str(paths[0]))
    codes = _SignatureCodes()
    parts: dict[str, list[Ints]] = {name: [] for name in ("code", "start_ns", "duration_ns", *decode.NUMBERS)}
    for path in paths:
        for batch in _batches(path, trace, executor, progress):
            try:
                parts["code"].append(codes.of(batch))
            except RecursionError:  # a worker has more room on its stack
                raise pieces.too_deep(path) from None
            parts["start_ns"].append(times.of_digits(batch.starts))
            parts["duration_ns"].append(times.of_floats(np.frombuffer(batch.durations, "<f8")))
            for name in decode.NUMBERS:
                packed = batch.numbers.get(name)
                parts[name].append(np.frombuffer(packed, "<i8") if packed else _absent(len(parts["code"][-1])))
    trace.signatures = list(codes.signatures)
    trace.columns = {name: _join(parts.pop(name)) for name in list(parts)}
    _pair_begins_with_ends(trace)
    return trace


class _SignatureCodes:
    """Numbers the signatures of a whole trace, which each batch has numbered for itself."""

    def __init__(self) -> None:
        self.signatures: dict[Signature, int] = {}
        self._by_text: dict[bytes, int] = {}

    def of(self, batch: Batch) -> Ints:
        for text in filterfalse(self._by_text.__contains__, batch.signatures):
            self._by_text[text] = self.signatures.setdefault(decode.read_signature(text), len(self.signatures))
        codes = np.fromiter(map(self._by_text.__getitem__, batch.signatures), np.int32, len(batch.signatures))
        return codes.take(np.frombuffer(batch.codes, "<i8"))


def _absent(size: int) -> Ints:
    """A column that takes no memory."""
    return np.broadcast_to(np.int64(ABSENT), size)


def _join(parts: list[Ints]) -> Ints:
    if all(part.strides == (0,) for part in parts) and (size := sum(map(len, parts))):
        return _absent(size)
    return np.concatenate(parts)


def _batches(path: Path, trace: Trace, executor: workers.Executor | None, progress: Progress) -> Iterator[Batch]:
    blocks, is_gzip, reported = files.Blocks(path), files.is_gzip(path), 0
    texts = pieces.split(blocks, path)
    header = next(texts)
    salvager = Salvager(path, len(header))
    cut: Iterator[bytes | pieces.Extent] = texts if is_gzip else pieces.extents(path, len(header))
    for piece, batch in workers.map_in_order(decode.decode_piece, cut, executor):
        if batch is None or salvager.unfinished:
            yield decode.to_batch(salvager.salvage(bytes(piece)))
        else:
            salvager.accept(len(piece))
            yield batch
        position = blocks.position if is_gzip else salvager.offset
        progress(position - reported)
        reported = position
    yield decode.to_batch(salvager.salvage(b"", is_last=True))
    _close(trace, salvager, header.removeprefix(codecs.BOM_UTF8), is_cut_short=blocks.is_cut_short)


def _close(trace: Trace, salvager: Salvager, header: bytes, *, is_cut_short: bool) -> None:
    """Judge the text after the last event, and report all damage."""
    file, trailer = str(salvager.path), bytes(salvager.gap)
    trace.outside += (header + trailer).decode("utf-8", errors="replace")
    is_bare = header.strip() == b"["
    if closing := _END_OF_EVENTS.match(trailer):
        if is_cut_short or not _is_json(header + trailer[closing.end() :]):
            trace.problems.append(Problem(file, "the text around the events is damaged; the events were read"))
        if b'"ph"' in trailer and not _is_json(header + trailer[closing.end() :]):
            salvager.accept(0)
    elif not is_cut_short and trailer.rstrip().endswith(b"]" if is_bare else b"}") and (is_bare or b"]" in trailer):
        salvager.accept(0)
    elif is_cut_short or not is_bare or trailer.strip(b" \t\r\n,"):  # the format lets a bare array stay open
        trace.is_cut_short = True
        what = "the file is cut short, so its last events are missing"
        trace.problems.append(Problem(file, what, where=f"at byte {salvager.gap_offset:,}"))
    if salvager.damage:
        offsets, counts = zip(*salvager.damage, strict=True)
        places = first_few([f"byte {offset:,}" for offset in offsets])
        trace.problems.append(Problem(file, "skipped an event that is not valid JSON", sum(counts), f"at {places}"))


def _is_json(text: bytes) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _pair_begins_with_ends(trace: Trace) -> None:
    """Turn each B event into a span that lasts until the E at its depth in its thread."""
    start, codes = trace.columns["start_ns"], trace.columns["code"]
    edges = trace.rows_where(lambda s: s.ph in ("B", "E"))
    if not edges.any():
        return
    rows = np.flatnonzero(edges & (start != ABSENT))
    threads = labels.split(trace.labels(rows, lambda s: f"{s.pid} {s.tid}"))[0]
    order = np.lexsort((start[rows], threads))
    rows, threads = rows[order], threads[order]
    begins = trace.rows_where(lambda s: s.ph == "B")[rows]
    depth = np.cumsum(np.where(begins, 1, -1)) + ~begins
    order = np.lexsort((depth, threads))
    rows, threads, begins, depth = rows[order], threads[order], begins[order], depth[order]
    pairs = np.flatnonzero(begins[:-1] & ~begins[1:] & (threads[:-1] == threads[1:]) & (depth[:-1] == depth[1:]))
    trace.columns["duration_ns"][rows[pairs]] = start[rows[pairs + 1]] - start[rows[pairs]]
    begun, new_codes = np.unique(codes[rows[pairs]], return_inverse=True)
    codes[rows[pairs]] = new_codes + len(trace.signatures)
    trace.signatures += [trace.signatures[code]._replace(ph="X") for code in begun]
    if unpaired := int(edges.sum()) - 2 * len(pairs):
        trace.problems.append(Problem(trace.file, "left out a begin or end event that has no partner", unpaired))
