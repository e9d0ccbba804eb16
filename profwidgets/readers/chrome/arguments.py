"""Operators' recorded shapes and types as text: `;` between arguments, `,` between axes, `|` within a list."""

from functools import lru_cache
from typing import Any

import msgspec

from profwidgets.model import names
from profwidgets.readers.chrome.decode import whole_number


@lru_cache(maxsize=4096)
def argument_text(raw: bytes) -> str:
    """Return `Input Dims` or `Input type` from its JSON; the empty text if it says nothing."""
    try:
        value = msgspec.json.decode(raw or b'""')
        return tidy(";".join(map(_argument, value)) if isinstance(value, list) else str(value or ""))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return ""


def tidy(text: str) -> str:
    """Return Ascend's spelling of an argument list without its line breaks, quotes and placeholders."""
    text = text.replace("\r", "").replace("\n", "").strip('" \t')
    return "" if text == "N/A" or not text.strip(";") else text


def _argument(value: Any) -> str:
    if not isinstance(value, list):
        return str(value)
    return ("|" if value and isinstance(value[0], list) else ",").join(map(_argument, value))


def size_of(elements: Any, dtype: Any) -> int | None:
    count, size = whole_number(elements), names.item_size(str(dtype))
    return None if count is None or size is None or count < 0 else whole_number(count * size)
