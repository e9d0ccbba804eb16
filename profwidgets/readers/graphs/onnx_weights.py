"""An ONNX file without its weights. The `onnx` package can only parse a file whole, at twice its size in memory."""

from pathlib import Path

from profwidgets.model.errors import ProfileError
from profwidgets.readers.graphs import limits

_SMALL_BYTES = 1024
"""Smaller tensors stay: shapes and axes are stored in them, and shape inference reads those."""

_DATA, _NAME = "data", "name"
# By message and field number of onnx.proto, what a field holds.
_FIELDS = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {**dict.fromkeys([1, 2, 3, 4], _NAME), 5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {**dict.fromkeys([4, 5, 6, 7, 9, 10, 11], _DATA), 8: _NAME},
}
_NUMBER, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def without_weights(path: Path, content: memoryview, message: str = "model", depth: int = 0) -> bytes:
    """Return the encoded `message` less the data of its large tensors."""
    if depth > limits.MAX_DEPTH:
        raise limits.too_deep(path)
    kept, position = bytearray(), 0
    while position < len(content):
        start = position
        tag, after_tag = _number(path, content, start)
        body, position = _extent(path, content, tag & 7, after_tag)
        holds = _FIELDS[message].get(tag >> 3) if position - body > _SMALL_BYTES else None
        if holds in _FIELDS:
            slim = without_weights(path, content[body:position], holds, depth + 1)
            kept += bytes(content[start:after_tag]) + _encoded(len(slim)) + slim
        elif holds == _NAME and position - body > limits.MAX_TOKEN_BYTES:
            raise limits.too_long(path)
        elif holds != _DATA:
            kept += content[start:position]
    return bytes(kept)


def _extent(path: Path, content: memoryview, wire_type: int, position: int) -> tuple[int, int]:
    """Return where the value at `position` starts and ends."""
    if wire_type == _NUMBER:
        return position, _number(path, content, position)[1]
    if wire_type == _SIZED:
        size, position = _number(path, content, position)
    elif not (size := _FIXED_BYTES.get(wire_type, 0)):
        raise damaged(path)
    if position + size > len(content):
        raise _cut_short(path)
    return position, position + size


def _number(path: Path, content: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(content[position : position + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, position + place + 1
    raise _cut_short(path) if position + 10 > len(content) else damaged(path)


def _encoded(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _encoded(number >> 7)


def _cut_short(path: Path) -> ProfileError:
    return ProfileError(f"{path} is an ONNX model that is cut short or damaged. Export or copy it again.")


def damaged(path: Path) -> ProfileError:
    return ProfileError(f"{path} starts like an ONNX model, but is damaged or something else. Export it again.")
