"""PyTorch (Kineto) traces from any accelerator, and plain Chrome traces."""

import math
import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from profwidgets.meaning.collectives import collective_type
from profwidgets.meaning.copies import copy_direction
from profwidgets.meaning.host_names import BACKEND_RANGE, is_range, mark_type
from profwidgets.meaning.kernel_names import bare_kernel_name
from profwidgets.meaning.platforms import platform_of
from profwidgets.model import labels, links, schema
from profwidgets.model.arrays import Ints
from profwidgets.model.profile import CUT_SHORT
from profwidgets.model.recording import Group, Setup
from profwidgets.readers.assemble import Reading
from profwidgets.readers.chrome.arguments import argument_text
from profwidgets.readers.chrome.decode import Signature
from profwidgets.readers.chrome.trace import Meaning, Trace, header_value
from profwidgets.readers.values import ABSENT, rank_number, size_of, whole_number

_CATEGORIES = {
    ("host", "operator"): "cpu_op Operator hpu_op",
    ("host", "annotation"): "user_annotation",
    ("host", "python"): "python_function",
    ("host", "runtime"): "cuda_runtime cuda_driver Runtime mtia_runtime xpu_runtime xpu_driver glow_runtime "
    "privateuse1_runtime privateuse1_driver",
    ("device", "kernel"): "kernel Kernel mtia_ccp_events",
    ("device", "copy"): "gpu_memcpy gpu_memset Memcpy Memset",
    ("device", "collective"): "collective_comm",
    ("device", "other"): "cuda_sync cuda_event xpu_sync cuda_profiler_range mtia_insight xpu_scope_profiler",
}
_PLACES = {category: place for place, categories in _CATEGORIES.items() for category in categories.split()}
_SUMMARIES = ("Trace", "gpu_user_annotation")
_COLLECTIVE_KERNEL = re.compile(
    r"(^|::)((nccl|rccl|msccl)(Dev|Generic|Symk?Dev)?Kernel|hccl::|cross_device_reduce)"
    r"|_(all_?reduce|all_gather|reduce_scatter)_kernel"
)
_HOST_COLLECTIVE = ("gloo:", "mpi:")


def read_kineto(trace: Trace) -> Reading:
    spans = [s for s in trace.signatures if s.ph == "X" and s.cat not in _SUMMARIES]
    is_merged = bool(spans) and all(rank_number(s.rank) is not None for s in spans)
    interpreter = _Interpreter(spans, is_merged=is_merged)
    events, rows = trace.events(interpreter.meaning)
    base_ns = whole_number(header_value(trace.outside, "baseTimeNanoseconds")) or 0
    events["start_ns"] += base_ns
    if is_merged:
        events["rank"] = _ranks(trace, rows)
    sequence = _per_rank(trace.column("sequence", rows), events)
    is_backward = trace.rows_where(lambda s: s.forward_thread)[rows]
    starts, on_device = schema.starts(events), labels.among(events["side"], "device")
    calls = labels.among(events["kind"], "runtime")
    correlation = _per_rank(trace.column("correlation", rows), events)
    events["launcher"] = links.match(correlation, starts, sources=calls, targets=on_device)
    awaited = np.where(on_device, _per_rank(trace.column("awaited", rows), events), correlation)
    events["origin"] = links.either(
        links.match(awaited, starts, sources=calls, targets=on_device),
        links.forward_operators(sequence, starts, is_backward=is_backward),
    )
    return Reading(
        events,
        rank=header_rank(trace.outside),
        has_ranks=is_merged,
        setup=_setup(trace),
        call_order=trace.column("call_order", rows),
        doubtful=trace.rows_where(lambda s: s.cat == "Operator")[rows] & (sequence < 0),
        tables={"memory": _memory(trace, base_ns)},
        problems=trace.problems,
        flaw=CUT_SHORT if trace.is_cut_short else "",
    )


def header_rank(text: str) -> int | None:
    return rank_number(_mapping(header_value(text, "distributedInfo")).get("rank"))


class _Interpreter:
    def __init__(self, spans: list[Signature], *, is_merged: bool) -> None:
        self.is_plain = not any(s.cat in _PLACES for s in spans)
        devices = {(s.rank if is_merged else None, s.pid) for s in spans if s.cat in ("kernel", "Kernel")}
        self.has_many_devices = max(Counter(rank for rank, _ in devices).values(), default=0) > 1

    def meaning(self, s: Signature) -> Meaning | None:
        if s.cat in _SUMMARIES:
            return None
        side, kind = _PLACES.get(s.cat, ("host", "operator" if self.is_plain else "other"))
        if side == "device":
            return self._device_work(s, kind)
        lane = f"process {s.pid} thread {s.tid}" if self.is_plain else _thread(s)
        shapes, dtypes = argument_text(s.dims), argument_text(s.types)
        op_type, size = mark_type(s.name), size_of(s.message_elements, s.message_dtype)
        if kind == "operator" and is_range(s.name):
            kind = "annotation"
        if kind == "annotation" and size is None and BACKEND_RANGE.match(s.name):
            size = _input_size(shapes, dtypes)
        if kind == "annotation" and s.name.startswith(_HOST_COLLECTIVE):
            kind = "collective"
        return Meaning(side, lane, kind, s.name, op_type, shapes, dtypes, _text(s.group), size)

    def _device_work(self, s: Signature, kind: str) -> Meaning:
        lane = "stream " + str(s.tid).removeprefix("stream ")
        lane = f"device {s.pid} {lane}" if self.has_many_devices else lane
        if kind == "copy" or (s.cat == "mtia_ccp_events" and s.name == "dma_request"):
            size = whole_number(s.copied_by_dma if s.copied is None else s.copied)
            return Meaning("device", lane, "copy", s.name, copy_direction(_text(s.direction)), bytes=size)
        if kind == "collective" or (kind == "kernel" and _COLLECTIVE_KERNEL.search(bare_kernel_name(s.name))):
            op_type, size = collective_type(_text(s.collective)), size_of(s.message_elements, s.message_dtype)
            return Meaning("device", lane, "collective", s.name, op_type, group=_text(s.group), bytes=size)
        return Meaning("device", lane, kind, s.name)


def _thread(s: Signature) -> str:
    # Thread ids are unique on a machine, and Python frames can carry pid 0 on the operators' own thread.
    return f"thread {s.tid}"


def _text(value: Any) -> str:
    return "" if value is None else str(value)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _ranks(trace: Trace, rows: Ints) -> Ints:
    return np.array([rank_number(s.rank) or 0 for s in trace.signatures], dtype=np.int32)[trace.column("code", rows)]


def _per_rank(ids: Ints, events: pd.DataFrame) -> Ints:
    """Make ids unique across the ranks of a merged file."""
    ranks = events["rank"].to_numpy()
    return np.where(ids >= 0, ids * (int(ranks.max()) + 1) + ranks, ABSENT) if ranks.any() else ids


def _input_size(shapes: str, dtypes: str) -> int | None:
    axes = shapes.partition(";")[0].split(",")
    if not all(axis.isdecimal() for axis in axes):
        return None
    return size_of(math.prod(map(int, axes)), dtypes.partition(";")[0])


def _setup(trace: Trace) -> Setup:
    job = _mapping(header_value(trace.outside, "distributedInfo"))
    described = [(s.group, s.group_role, header_value(f'"": {s.group_ranks}', "")) for s in trace.signatures if s.group]
    described += [
        (g.get("pg_name"), g.get("pg_desc"), g.get("ranks")) for g in map(_mapping, _items(job.get("pg_config")))
    ]
    groups = {
        _text(name): Group(_text(role), tuple(ranks) if all(type(rank) is int for rank in ranks) else ())
        for name, role, ranks in ((name, role, _items(ranks)) for name, role, ranks in described)
    }
    devices = _items(header_value(trace.outside, "deviceProperties"))
    device = _text(_mapping(devices[0]).get("name")) if devices else ""
    has_device = any(_PLACES.get(s.cat, ("host",))[0] == "device" for s in trace.signatures)
    calls = (s.name for s in trace.signatures if _PLACES.get(s.cat) == ("host", "runtime"))
    platform = platform_of(calls, device).name if has_device else ""
    return Setup(device=device, platform=platform, world_size=whole_number(job.get("world_size")), groups=groups)


def _memory(trace: Trace, base_ns: int) -> pd.DataFrame:
    is_sample = trace.rows_where(lambda s: s.name == "[memory]" and s.ph != "X")
    rows = np.flatnonzero(is_sample & (trace.columns["allocated"] != ABSENT) & (trace.columns["start_ns"] != ABSENT))
    totals = trace.column("total_allocated", rows)
    return pd.DataFrame(
        {
            "rank": _ranks(trace, rows),
            "time_ns": trace.column("start_ns", rows) + base_ns,
            "lane": trace.labels(rows, _thread),
            "device": trace.labels(rows, lambda s: "device" if s.device_type else "host"),
            "bytes": trace.column("allocated", rows),
            "allocated_bytes": pd.arrays.IntegerArray(totals, totals == ABSENT),
        }
    )
