"""What the names of ranges, operators and Python frames say."""

import re

from profwidgets.meaning.serving import batch_of

STEP_MARK = "ProfilerStep"
"""The `op_type` of the annotations that delimit steps."""

INFERRED_WAIT = "wait for the device (inferred)"
"""The name of a synchronisation that a file does not record, but that its times show."""

MARK = re.compile(r"ProfilerStep#([0-9]+)")
BACKEND_RANGE = re.compile(r"(nccl|rccl|xccl|hccl|mccl|gloo|mpi):(?!:)")
"""The range that a backend opens around a collective, as in `nccl:all_reduce`."""
HOST_COLLECTIVE = re.compile(r"(gloo|mpi):(?!:)")
"""Such a range where it is the collective itself."""
PEER_INPUT = 2
"""Which input of the operator that submits a send or a receive is the other end's place in the group."""
SURELY_OPERATOR = re.compile(r"::|Backward\d*$")
TENSOR_OPERATOR = re.compile(r"aten::\w+$")
EMITTED_OPERATOR = re.compile(r"[a-z_][\w.]*::|record_param_comms$|triton_\w+$")
"""Among the ranges that PyTorch emits, its operators. `FSDP::all_gather` and the like are ranges of its own."""
BACKWARD_NODE = re.compile(r"Backward\d*$|^torch::autograd::")
BACKWARD_WRAPPER = "autograd::engine::evaluate_function: "
BACKWARD_WRAPPING = re.compile(r"autograd::engine::evaluate_function: |torch::autograd::CppNode<(.*)>$")
"""What all backward nodes share. The group is the node's own name, where that is wrapped."""

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_COUNTER = re.compile(
    r"(?<![A-Za-z\d])\d+(?![A-Za-z\d])|(?:(?<=step)|(?<=iter)|(?<=iteration)|(?<=batch)|(?<=epoch)|(?<=layer))\d+",
    re.IGNORECASE,
)
_MODULE = re.compile(r"nn\.Module: (.*?)(?:_(\d+))?", re.DOTALL)
_LINE_NUMBER = re.compile(r"\(\d+\)")


def mark_type(name: str) -> str:
    """Return the `op_type` of a step mark, and the empty text for any other name."""
    return STEP_MARK if MARK.fullmatch(name) else ""


def is_range(name: str) -> bool:
    """Tell the ranges that old and Ascend files record as operators."""
    return bool(BACKEND_RANGE.match(name) or batch_of(name)) or name.startswith(
        ("ProfilerStep#", "Optimizer.", "enumerate(DataLoader)")
    )


def range_type(name: str) -> str:
    """Return a user's range name with its counters replaced by N, so that its repeats group together."""
    return _COUNTER.sub("N", _ADDRESS.sub("", name))


def frame_type(name: str) -> str:
    """Return a Python frame's name without an object's address or a module's instance number."""
    module = _MODULE.fullmatch(name)
    return f"nn.Module: {module[1]}" if module else _ADDRESS.sub("", name)


def module_of(frame: str) -> tuple[str, int]:
    """Return the class and the instance number of the module that a frame calls."""
    found = _MODULE.fullmatch(frame)
    return (found[1], int(found[2] or 0)) if found else (frame, 0)


def spoken_range(name: str) -> str:
    """Return the framework's own ranges as their users call them."""
    if name.startswith("enumerate(DataLoader)"):
        return "DataLoader with workers" if "_MultiProcessing" in name else "DataLoader"
    return name.partition("#")[2] or name if name.startswith("Optimizer.") else name


def without_line_number(frame: str) -> str:
    return _LINE_NUMBER.sub("", frame)
