"""What Kineto's categories and arguments say of a span."""

import math
import re
from typing import Any

from profwidgets.meaning import host_names
from profwidgets.meaning.collectives import collective_type
from profwidgets.meaning.copies import copy_direction
from profwidgets.model.arguments import Arguments
from profwidgets.readers.chrome.arguments import operator_arguments, shapes_and_dtypes
from profwidgets.readers.chrome.decode import Signature
from profwidgets.readers.chrome.trace import Meaning
from profwidgets.readers.values import rank_number, size_of, text, whole_number

MEMORY_SAMPLE = "[memory]"
ARGUMENTS = frozenset(
    ["bytes", "size", "direction", "Collective name", "In msg nelems", "dtype", "Process Group Name"]
) | {"Group size", "Src Rank", "Dst Rank", "kernel"}

_CATEGORIES = {
    ("host", "operator"): "cpu_op Operator hpu_op",
    ("host", "annotation"): "user_annotation",
    ("host", "python"): "python_function",
    ("host", "runtime"): "cuda_runtime cuda_driver Runtime mtia_runtime xpu_runtime xpu_driver glow_runtime "
    "privateuse1_runtime privateuse1_driver",
    ("host", "other"): "overhead external_correlation mtia_counters hardware_counters",
    ("device", "kernel"): "kernel Kernel mtia_ccp_events",
    ("device", "copy"): "gpu_memcpy gpu_memset Memcpy Memset",
    ("device", "collective"): "collective_comm",
    ("device", "other"): "cuda_sync cuda_event xpu_sync cuda_profiler_range mtia_insight xpu_scope_profiler",
}
PLACES = {category: place for place, categories in _CATEGORIES.items() for category in categories.split()}
# These repeat other spans, or are instants that one exporter gives a length.
_NO_SPANS = ("Trace", "gpu_user_annotation", "cpu_instant_event")
_SOUNDS_LIKE_DEVICE = re.compile("(?i)kernel|memcpy|memset|device|collective")
_WAITS_OFFSET = 1_000_000  # newer versions draw a stream's waits on a thread of their own, with this added to its id


def is_span(s: Signature) -> bool:
    return s.ph == "X" and s.cat not in _NO_SPANS and s.name != MEMORY_SAMPLE


def place_of(s: Signature) -> tuple[str, str]:
    """Return the side and the kind. Of a category that is new to us, only its words can tell the side."""
    return PLACES.get(s.cat) or ("device" if _SOUNDS_LIKE_DEVICE.search(s.cat) else "host", "other")


def thread_of(s: Signature) -> str:
    # Thread ids are unique on a machine, and Python frames can carry pid 0 on the operators' own thread.
    return f"thread {s.tid}"


def meaning(s: Signature) -> Meaning | None:
    if not is_span(s):
        return None
    side, kind = place_of(s)
    return _on_device(s, kind) if side == "device" else _on_host(s, kind, thread_of(s))


def plain_meaning(s: Signature) -> Meaning | None:
    """In a trace with no category that we know, every span is an operator."""
    return _on_host(s, "operator", f"process {s.pid} thread {s.tid}") if is_span(s) else None


def _on_host(s: Signature, kind: str, lane: str) -> Meaning:
    if kind == "operator" and host_names.is_range(s.name):
        kind = "annotation"
    if kind != "annotation" and not s.args:  # most spans of a trace with stacks
        return Meaning("host", lane, kind, s.name)
    if kind == "runtime" and "kernel" in s.args:
        return Meaning("host", lane, kind, s.name, arguments=Arguments(kernel=text(s.args["kernel"])).text())
    (shapes, dtypes), size = shapes_and_dtypes(s.args), _message_size(s.args)
    if kind == "annotation" and size is None and host_names.BACKEND_RANGE.match(s.name):
        size = _input_size(shapes, dtypes)
    if kind == "annotation" and host_names.HOST_COLLECTIVE.match(s.name):
        kind = "collective"
    group, arguments = text(s.args.get("Process Group Name")), _with_peers(operator_arguments(s.args), s.args)
    op_type = host_names.mark_type(s.name)
    return Meaning("host", lane, kind, s.name, op_type, shapes, dtypes, group, size, arguments=arguments)


def _on_device(s: Signature, kind: str) -> Meaning:
    given = s.args
    is_beside_stream = kind == "other" and isinstance(s.tid, int) and _WAITS_OFFSET <= s.tid < 2 * _WAITS_OFFSET
    stream = s.tid - _WAITS_OFFSET if is_beside_stream else s.tid
    lane = "stream " + str(stream).removeprefix("stream ")
    if kind == "copy" or (s.cat == "mtia_ccp_events" and s.name == "dma_request"):
        size = whole_number(given.get("bytes", given.get("size")))
        return Meaning("device", lane, "copy", s.name, copy_direction(text(given.get("direction"))), bytes=size)
    operation = text(given.get("Collective name"))
    return Meaning(
        "device",
        lane,
        "collective" if operation and kind == "kernel" else kind,
        s.name,
        collective_type(operation) if operation else "",
        group=text(given.get("Process Group Name")),
        bytes=_message_size(given),
        arguments=_with_peers(Arguments(), given),
    )


def _with_peers(arguments: Arguments, given: dict[str, Any]) -> str:
    if "Collective name" in given or "Group size" in given:
        arguments.source_rank, arguments.target_rank, arguments.group_size = (
            rank_number(given.get(key)) for key in ("Src Rank", "Dst Rank", "Group size")
        )
    return arguments.text()


def _message_size(given: dict[str, Any]) -> int | None:
    return size_of(given.get("In msg nelems"), given.get("dtype"))


def _input_size(shapes: str, dtypes: str) -> int | None:
    axes = shapes.partition(";")[0].split(",")
    if not all(axis.isdecimal() for axis in axes):
        return None
    return size_of(math.prod(map(int, axes)), dtypes.partition(";")[0])
