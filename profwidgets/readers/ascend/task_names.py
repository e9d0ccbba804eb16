"""What Ascend's task names and task types mean."""

import re

from profwidgets.meaning.collectives import collective_type

KERNEL_TASKS = frozenset(
    "AI_CORE AI_CPU AI_VECTOR_CORE MIX_AIC MIX_AIV DSA_SQE DSA KERNEL_AICORE KERNEL_AIVEC KERNEL_AICPU "
    "KERNEL_MIX_AIC KERNEL_MIX_AIV".split()
)
COLLECTIVE_CORES = frozenset({"HCCL", "COMMUNICATION"})
HARDWARE_COMM_TASKS = {"Notify Wait": "Notify_Wait", "Write Value": "Notify_Record", "SDMA": "SDMA"}
"""At level 0 a timeline has only the hardware's names; where one stands for a single HCCL task, it gets that name."""

_NO_TYPE = ("", "N/A", "0")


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
