"""Protobuf's text format, read without a schema."""

import re
from collections.abc import Set
from pathlib import Path

from profwidgets.model.errors import ProfileError
from profwidgets.readers.graphs import limits

# Every quantifier is possessive, so a match never backtracks and time is linear in the size of the file.
_GAP = rb"(?:[\s,;]++|\#[^\n]*+)*+"
_STRING = rb""""(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'"""
_VALUE = rb"(?:(?:%s)\s*+)++|[\w.+-]++" % _STRING
_FIELD = re.compile(
    rb"%s(?:(?P<key>\w++)\s*+(?::\s*+(?P<value>%s)|:?\s*+(?P<open>[{<])|:\s*+\[(?P<list>(?:%s(?:%s))*+)%s\])"
    rb"|(?P<close>[}>])|(?P<end>\Z))" % (_GAP, _VALUE, _GAP, _VALUE, _GAP)
)
_ITEMS, _STRINGS, _SKIP_GAP = re.compile(rb"%s(%s)" % (_GAP, _VALUE)), re.compile(_STRING), re.compile(_GAP)
_LAST_LINE = re.compile(rb"[^\n]*+\s*+\Z")
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(.))")
_CONTROLS = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
_PAYLOAD_KEY = "s"
"""An attribute's string may be a whole compiled kernel. One that is too long is dropped, not refused."""


class Message:
    """A block's fields. Values stay as they are written until they are asked for."""

    __slots__ = ("blocks", "values")

    def __init__(self) -> None:
        self.blocks: dict[str, list[Message]] = {}
        self.values: dict[str, list[bytes]] = {}

    def all(self, key: str) -> "list[Message]":
        return self.blocks.get(key, [])

    def texts(self, key: str) -> list[str]:
        return [_decoded(value) for value in self.values.get(key, ())]

    def text(self, key: str) -> str:
        return _decoded(self.values[key][-1]) if key in self.values else ""


def parse(path: Path, content: memoryview, wanted: Set[str]) -> Message:
    """Return the fields with `wanted` keys. Any other field is checked and passed over, with all that it holds."""
    keys = {key.encode(): key for key in wanted}
    root = Message()
    stack: list[Message | None] = [root]
    position = 0
    while field := _FIELD.match(content, position):
        kind, position, message = field.lastgroup, field.end(), stack[-1]
        if kind == "end":
            break
        if kind == "close":
            stack.pop()
            if not stack:
                raise _damaged(path, content, position - 1, "a brace closes a block that was never opened")
            continue
        key = None if message is None else keys.get(field["key"])
        if position - field.start("key") > limits.MAX_TOKEN_BYTES:
            _check_long_field(path, field, key)
            key = None
        if kind == "open":
            stack.append(None if key is None else Message())
            if len(stack) > limits.MAX_DEPTH:
                raise limits.too_deep(path)
        if key is None or message is None:
            continue
        if kind == "value":
            message.values.setdefault(key, []).append(field["value"])
        elif kind == "list":
            for item in _ITEMS.finditer(field["list"]):
                message.values.setdefault(key, []).append(item[1])
        elif block := stack[-1]:
            message.blocks.setdefault(key, []).append(block)
    if field is None:
        raise _unreadable(path, content, position)
    if len(stack) > 1:
        raise _cut_short(path)
    return root


def _check_long_field(path: Path, field: re.Match[bytes], key: str | None) -> None:
    is_string = field.lastgroup == "value" and field.string[field.start("value")] in b"\"'"
    is_data = (is_string or field.lastgroup == "list") and key in (None, _PAYLOAD_KEY)
    if not is_data or field.end("key") - field.start("key") > limits.MAX_TOKEN_BYTES:
        raise limits.too_long(path)


def _unreadable(path: Path, content: memoryview, position: int) -> ProfileError:
    position = gap.end() if (gap := _SKIP_GAP.match(content, position)) else position
    if re.compile(rb"\w{%d}" % limits.MAX_TOKEN_BYTES).match(content, position):
        return limits.too_long(path)
    if _LAST_LINE.match(content, position) and bytes(content[-64:]).rstrip()[-1:] != b"}":
        return _cut_short(path)
    found = bytes(content[position : position + 40]).partition(b"\n")[0].decode(errors="replace")
    return _damaged(path, content, position, f"{found!r} is not a field of protobuf text")


def _cut_short(path: Path) -> ProfileError:
    return ProfileError(f"{path} is cut short: it ends inside a block. Dump or copy it again.")


def _damaged(path: Path, content: memoryview, position: int, cause: str) -> ProfileError:
    line = 1 + sum(
        bytes(content[at : min(at + (1 << 20), position)]).count(b"\n") for at in range(0, position, 1 << 20)
    )
    return ProfileError(f"{path} is damaged in line {line:,}: {cause}. Dump or copy it again.")


def _decoded(value: bytes) -> str:
    if value[0] in b"\"'":
        value = b"".join(piece[1:-1] for piece in _STRINGS.findall(value))
    return (_ESCAPE.sub(_unescaped, value) if b"\\" in value else value).decode(errors="replace")


def _unescaped(escape: re.Match[bytes]) -> bytes:
    octal, hexadecimal, letter = escape.groups()
    code = int(octal, 8) if octal else int(hexadecimal, 16) if hexadecimal else _CONTROLS.get(letter[0], letter[0])
    return bytes([code & 0xFF])
