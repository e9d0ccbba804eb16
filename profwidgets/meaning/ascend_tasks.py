"""What Ascend's task names and task types mean."""

import re

from profwidgets.meaning.collectives import collective_type

COLLECTIVE_CORES = frozenset({"HCCL", "COMMUNICATION"})
HARDWARE_COMM_TASKS = {"Notify Wait": "Notify_Wait", "Write Value": "Notify_Record", "SDMA": "SDMA"}
"""At level 0 a timeline has only the hardware's names; where one stands for a single HCCL task, it gets that name."""

CORE = re.compile(r"(AI_|MIX_|KERNEL_|DSA|AI[CV]_SQE|FUSION|DVPP|SIMT)")
"""The task types that run on a core. The list is open, so a type that is not here proves nothing."""
COPY = re.compile(r"MEMCPY|MEMSET")
CONTROL = re.compile(
    r"(EVENT|NOTIFY|STREAM|LABEL|MODEL|CAPTURE|DAVID|IPC|REMOTE|RDMA|CREATE|DEBUG|ONLINE|CCU|REDUCE_ASYNC)_"
    r"|PROFIL(ER|ING)_|PLACE_HOLDER|(MEM_)?(WRITE|WAIT)_VALUE|NPU_(GET|CLEAR)_|C_CORE|(NOP|BARRIER|CMO|MAINTENANCE)$"
    r"|(FLIP_TASK|HOSTFUNC_CALLBACK|AICPU_LOADINFO|WriteValueTask|Notify Record|RDMASend|MsprofTx)$"
)
"""The runtime's own tasks, by name or by type: they order work, and do none."""

_COPY_TYPES = ("SDMA_SQE", "PCIE_DMA_SQE")
_CARRIER = re.compile(r"(Aicpu|Aiv)Kernel[_\d]*$")
_RUNTIME_NAME = re.compile(r"[A-Z]+(_[A-Z\d]+)+")
_NO_TYPE = ("", "N/A", "0")


def is_carrier(name: str) -> bool:
    """Tell the kernels that only carry out a collective, on the AI CPU or the vector cores."""
    return bool(_CARRIER.search(name))


def is_collective(name: str) -> bool:
    return name.startswith("hcom_")


def task_kind(task_type: str, name: str) -> str:
    """Return the kind of a task on a hardware stream; the empty text if neither its type nor its name tells."""
    if is_carrier(name) or is_collective(name) or task_type in (*COLLECTIVE_CORES, *HARDWARE_COMM_TASKS):
        return "comm_task"
    if COPY.match(name) or task_type in _COPY_TYPES:
        return "copy"
    if CONTROL.match(name) or CONTROL.match(task_type):
        return "other"
    # The vendor counts a task as computing if it belongs to an operator, and then names it for that operator.
    has_operator = name != task_type and not _RUNTIME_NAME.fullmatch(name)
    return "kernel" if task_type and has_operator else ""


def kernel_type(name: str, recorded: str = "") -> str:
    """Return the recorded operator type, or else the one that the kernel's name was made from."""
    if recorded not in _NO_TYPE:
        return recorded
    last = name.rpartition("/")[2]
    if last.startswith("aclnn") or last.endswith("_MemSet"):
        return last.rpartition("_")[2]
    if scoped := re.fullmatch(r"(.+)-op\d+", last):
        return scoped[1]
    return re.sub(r"(?<!V)_?\d+$|(?<=V\d)_?\d+$", "", last.removeprefix("trans_")) or name


def call_type(name: str) -> str:
    return collective_type(name.rpartition("/")[2]) or re.sub(r"[_\d]+$", "", name)
