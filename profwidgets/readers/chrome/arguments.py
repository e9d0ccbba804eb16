"""Operators' recorded shapes and types as text: `;` between arguments, `,` between axes, `|` within a list."""

from functools import lru_cache
from typing import Any

import msgspec

from profwidgets.readers.values import tidy


@lru_cache(maxsize=4096)
def argument_text(raw: bytes) -> str:
    """Return `Input Dims` or `Input type` from its JSON; the empty text if it says nothing."""
    try:
        value = msgspec.json.decode(raw or b'""')
        return tidy(";".join(map(_argument, value)) if isinstance(value, list) else str(value or ""))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return ""


def _argument(value: Any) -> str:
    if not isinstance(value, list):
        return str(value)
    return ("|" if value and isinstance(value[0], list) else ",").join(map(_argument, value))
