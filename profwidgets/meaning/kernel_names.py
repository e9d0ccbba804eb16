"""Kernels' names, without all that a compiler adds to them."""

import re
import zlib

_ANONYMOUS = re.compile(r"(\(anonymous namespace\)|<unnamed>)::")
_BRACKETS = re.compile(r"<[^<>]*>")
_RETURN_TYPE = re.compile(r"^(void|\S*::type) ")
_MANGLED_START = re.compile(r"_ZN?L?(?=\d)")
_LENGTH = re.compile(r"\d{1,4}")
_SHELL = re.compile(r"(^|::)((device_|global|trampoline_)?[Kk]ernel\d*|kentry)$")
"""A function that only starts the kernel that it is given as a template argument."""
_CLASS = re.compile(r"(?<![\w:])(?!(?:true|false|void|int|unsigned|long|bool|float|double|char)\b)[A-Za-z_][\w:]*")


def bare_kernel_name(name: str) -> str:
    """Return a kernel's name without its return type, template arguments and parameters."""
    bare, removed = _ANONYMOUS.sub("", name), 1
    while removed:
        bare, removed = _BRACKETS.subn("", bare)
    return _RETURN_TYPE.sub("", bare.partition("(")[0]).strip() or name


def kernel_identity(name: str) -> str:
    """Return the bare name, and for a mere shell also what it starts. A checksum stands for the other arguments."""
    bare = bare_kernel_name(name)
    if not _SHELL.search(bare):
        return bare
    arguments = _template_arguments(_ANONYMOUS.sub("", name), bare)
    if not arguments:
        return bare
    started = found[0].rpartition("::")[2] if (found := _CLASS.search(arguments)) else ""
    if arguments.endswith(started) and "," not in arguments and "<" not in arguments:
        return f"{bare}[{started or arguments}]"
    checksum = f"#{zlib.crc32(arguments.replace(' ', '').encode(errors='replace')):08x}"
    return f"{bare}[{started} {checksum}]" if started else f"{bare}[{checksum}]"


def shell_of(op_type: str) -> str:
    """Undo what `kernel_identity` adds to a bare name."""
    bare = op_type.partition("[")[0]
    return bare if _SHELL.search(bare) else op_type


def function_name(name: str) -> str:
    """Return `kernel_identity`, or the namespaces and the function of a name that is still mangled."""
    if not (start := _MANGLED_START.match(name)):
        return kernel_identity(name)
    pieces, place = [], start.end()
    while length := _LENGTH.match(name, place):
        place = length.end() + int(length[0])
        pieces.append(name[length.end() : place])
    return "::".join(pieces)


def _template_arguments(name: str, bare: str) -> str:
    rest, depth = name.partition(f"{bare}<")[2], 1
    for bracket in re.finditer("[<>]", rest):
        depth += 1 if bracket[0] == "<" else -1
        if not depth:
            return rest[: bracket.start()].strip()
    return rest
