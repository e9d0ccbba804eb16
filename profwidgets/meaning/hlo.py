"""What the names of XLA's operations, and of the scopes that JAX traces them in, say."""

import re
from functools import lru_cache

from profwidgets.meaning.collectives import collective_type

CONTROL_FLOW = frozenset(["while", "conditional", "cond", "call", "closed_call"])
"""Operations whose spans hold those of others."""

_COUNTER = re.compile(r"(\.(\d+|clone|remat\d*|sunk))+$")
_FUSED_KERNEL = re.compile(r"(\w*fusion\w*?|wrapped_\w+?)(_\d+)*(\.kd)?")
_SAYS_NOTHING = re.compile(r"custom[-_]call|command_buffer(_\d+)?")
_COLLECTIVE = re.compile(
    r"(ragged[-_])?(all[-_](reduce|gather|to[-_]all)|reduce[-_]scatter|collective-broadcast)(_invariant)?(-start|-done)?"
)
_PRIMITIVES = {
    "all_reduce": re.compile(r"p(sum|max|min|mean)(2|_invariant)?"),
    "reduce_scatter": re.compile(r"psum_scatter|all-reduce-scatter.*"),
    "send_recv": re.compile(r"ppermute|collective-permute(-start|-done)?"),
    "send": re.compile(r"send(-done)?"),
    "recv": re.compile(r"recv(-done)?"),
}
_TRANSFORMED = re.compile(r"\w+\((.*)\)")
_NO_PLACE = re.compile(r"main|while|body|cond|branch_\d+_fun|closed_call|checkpoint|rematted_computation|shmap_body|")


def instruction_name(text: str) -> str:
    """A TPU's event can be named by the whole instruction: `%fusion.3 = f32[8] fusion(…)`."""
    return text.partition(" = ")[0].removeprefix("%")


def operation_type(instruction: str) -> str:
    """Return `dot` for `dot.7`: the numbers change with any edit. Empty where the kernel's name says more."""
    op_type = _COUNTER.sub("", instruction)
    return "" if _SAYS_NOTHING.fullmatch(op_type) else op_type


def fused_kernel_type(kernel: str) -> str:
    """A kernel that XLA wrote is named for its instruction, with `_` for `.`. Empty for any other."""
    found = _FUSED_KERNEL.fullmatch(kernel)
    return found[1] if found else ""


def collective_of(op_type: str) -> str:
    """Return `all_reduce`… for an opcode, or for the JAX primitive that an instruction is named after."""
    if _COLLECTIVE.fullmatch(op_type):
        return collective_type(op_type)
    return next((collective for collective, names in _PRIMITIVES.items() if names.fullmatch(op_type)), "")


@lru_cache(maxsize=1 << 14)
def scope_of(op_name: str) -> str:
    """Return `f/block` for `jit(f)/transpose(jvp(block))/dot_general`."""
    path = op_name.partition(";")[0].split("/")[:-1]
    places = []
    for place in path:
        while inner := _TRANSFORMED.fullmatch(place):
            place = inner[1]
        # A slash within brackets leaves them open in one piece, and closes them in the next.
        place = place.rpartition("(")[2].rstrip(")")
        if not _NO_PLACE.fullmatch(place):
            places.append(place)
    return "/".join(places)
