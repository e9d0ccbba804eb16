"""Kernels' names, without all that a compiler adds to them."""

import re

_BRACKETS = re.compile(r"<[^<>]*>")


def bare_kernel_name(name: str) -> str:
    """Return a kernel's name without its return type, template arguments and parameters."""
    bare, removed = name.replace("(anonymous namespace)::", ""), 1
    while removed:
        bare, removed = _BRACKETS.subn("", bare)
    return bare.partition("(")[0].removeprefix("void ").strip() or name
