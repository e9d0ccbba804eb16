"""What a recorded name says: the one place that knows how vendors spell things."""

import re
from collections.abc import Callable
from typing import TypeAlias

Derivation: TypeAlias = Callable[[str], str]

BACKEND_RANGE = re.compile(r"(nccl|rccl|xccl|hccl|mccl|gloo|mpi):(?!:)")
"""The range that a backend opens around a collective, as in `nccl:all_reduce`."""

_COLLECTIVES = {
    "allreduce": "all_reduce",
    "crossdevicereduce": "all_reduce",
    "reducescatter": "reduce_scatter",
    "allgather": "all_gather",
    "alltoall": "all_to_all",
    "all2all": "all_to_all",
    "broadcast": "broadcast",
    "bcast": "broadcast",
    "barrier": "barrier",
    "sendrecv": "send_recv",
    "send": "send",
    "recv": "recv",
    "receive": "recv",
    "gather": "gather",
    "scatter": "scatter",
    "reduce": "reduce",
}
_DIRECTIONS = {
    "host_to_device": "htod|htoa|h2d|m2d|hosttodevice",
    "device_to_host": "dtoh|atoh|d2h|d2m|devicetohost",
    "peer_to_peer": "ptop|p2p",
    "device_to_device": "dtod|dtoa|atod|d2d|devicetodevice",
    "host_to_host": "htoh|h2h|hosttohost",
    "memset": "memset|fillbuffer",
}
_ITEM_SIZES = {
    1: "bool byte char signedchar unsignedchar int8 uint8 hif8",
    2: "half bfloat16 float16 fp16 bf16 bfp16 short shortint int16 uint16",
    4: "float float32 fp32 int int32 uint32 unsignedint",
    8: "double float64 fp64 long longint int64 uint64 complexfloat complex64",
    16: "int128 complexdouble complex128",
}
_ITEM_SIZE = {dtype: size for size, dtypes in _ITEM_SIZES.items() for dtype in dtypes.split()}
_BRACKETS = re.compile(r"<[^<>]*>")
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_COUNTER = re.compile(
    r"(?<![A-Za-z\d])\d+(?![A-Za-z\d])|(?:(?<=step)|(?<=iter)|(?<=iteration)|(?<=batch)|(?<=epoch)|(?<=layer))\d+",
    re.IGNORECASE,
)
_MODULE = re.compile(r"(nn\.Module: .*)_\d+")


def _letters(text: str) -> str:
    return re.sub(r"[^a-z\d]", "", text.lower())


def collective_type(name: str) -> str:
    """Return `all_reduce`, `all_gather`… for any backend's spelling, or the empty text."""
    letters = _letters(bare_kernel_name(name))
    return next((op_type for spelling, op_type in _COLLECTIVES.items() if spelling in letters), "")


def copy_direction(name: str) -> str:
    """Return `host_to_device`, `memset`… or the empty text."""
    letters = _letters(name.partition("(")[0])
    return next((direction for direction, spellings in _DIRECTIONS.items() if re.search(spellings, letters)), "")


def item_size(dtype: str) -> int | None:
    """Return the bytes per element of a PyTorch, HCCL or GE type name."""
    letters = _letters(dtype.removeprefix("c10::").removeprefix("DT_"))
    return 1 if letters.startswith(("float8", "fp8")) else _ITEM_SIZE.get(letters)


def bare_kernel_name(name: str) -> str:
    """Return a kernel's name without its return type, template arguments and parameters."""
    bare, removed = name.replace("(anonymous namespace)::", ""), 1
    while removed:
        bare, removed = _BRACKETS.subn("", bare)
    return bare.partition("(")[0].removeprefix("void ").strip() or name


def range_type(name: str) -> str:
    """Return a user's range name with its counters replaced by N, so that its repeats group together."""
    return _COUNTER.sub("N", _ADDRESS.sub("", name))


def frame_type(name: str) -> str:
    """Return a Python frame's name without an object's address or a module's instance number."""
    module = _MODULE.fullmatch(name)
    return module[1] if module else _ADDRESS.sub("", name)
