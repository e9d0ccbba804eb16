"""What an event really is that a profiler files as a kernel. Each function gives the empty text for "no evidence"."""

import re
from functools import lru_cache

from profwidgets.meaning import ascend_tasks
from profwidgets.meaning.collectives import EXPERT_EXCHANGE
from profwidgets.meaning.host_names import BACKEND_RANGE
from profwidgets.meaning.kernel_names import function_name

_COPY_CALL = re.compile(r"(cuda|hip|cu)Mem(cpy|set)")
_COLLECTIVE_OPERATOR = re.compile(
    r"^record_param_comms$|^c10d::|^nccl(All(Reduce|Gather|[Tt]oAllv?)|ReduceScatter|Broadcast|Reduce|Send|Recv)$"
    r"|::(\w+_)?(all_?reduce|all_?gather|reduce_?scatter|all_?to_?all)v?(_(out|base|single|reg|unreg|vdev|2d))*_?$"
)

_LIBRARY = re.compile(
    r"(^|::|_)(nccl|rccl|msccl|mccl|xccl|cncl)\w*Kernel|(^|::)(oneccl|mscclpp|nvshmem|rocshmem|k?userbuffers_)"
    r"|(^|::)(hccl|ccl|quickreduce)::|cross_device_reduce"
)
# At the start of a word only: `small_reduce` is no all-reduce.
_OPERATION = re.compile(
    r"(?<![A-Za-z])(?i:all_?reduce|all_?gather|reduce_?scatter|all_?(to|2)_?all|a2a(?![a-z]))"
    r"|All_?([Rr]educe|[Gg]ather|([Tt]o|2)_?[Aa]ll)|ReduceScatter"
)
# A compiler names a kernel for all operators near it; and some kernels only prepare a collective, or stay in a block.
_ONLY_COMPUTES = re.compile(
    r"^triton_[a-z]{3}_fused|(?i:(warp|block|wave)_?all|layout|prepare|ind(ex|ices)|metadata|copy_?(in|out))"
)
_COPY = re.compile(r"^__amd_rocclr_(copy|fill)|^mem(cpy|set)(\d+\w*|)$|^Mem(cpy|set) |^dma_request$")
_NO_WORK = re.compile(r"^__amd_rocclr_(streamOps|batchMemOp|gwsInit)|^(event|stream)_(wait|record)")


def kind_by_call(runtime_call: str) -> str:
    return "copy" if _COPY_CALL.match(runtime_call) else ""


def kind_by_caller(caller: str) -> str:
    """`caller` is the innermost operator or range around the launch. Compute inside a collective has its own."""
    return "collective" if BACKEND_RANGE.match(caller) or _COLLECTIVE_OPERATOR.search(caller) else ""


@lru_cache(maxsize=1 << 14)  # the ranks of a job share their names
def kind_by_name(name: str, op_type: str) -> str:
    """`op_type` is the vendor's own, where it records one. The name then also holds scopes, which can be anything."""
    function = op_type or function_name(name)
    if _COPY.search(function) or ascend_tasks.COPY.match(name):
        return "copy"
    if _NO_WORK.search(function) or ascend_tasks.CONTROL.match(name):
        return "other"
    if _LIBRARY.search(function):
        return "collective"
    communicates = _OPERATION.search(function) or EXPERT_EXCHANGE.search(function)
    return "collective" if communicates and not _ONLY_COMPUTES.search(function) else ""
