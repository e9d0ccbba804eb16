"""Single values as profilers write them, in any format."""

from typing import Any

from profwidgets.meaning.dtypes import item_size

ABSENT = -(2**63)
"""In a column of integers, stands for a number that is absent or unreadable."""

_LARGEST_RANK = 2**20  # no job has more, so a larger number is something else


def whole_number(value: Any) -> int | None:
    """Return a JSON value as an integer of 64 bits, if it is one."""
    try:
        number = int(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if abs(number) < 2**63 else None


def rank_number(value: Any) -> int | None:
    number = whole_number(value)
    return number if number is not None and 0 <= number < _LARGEST_RANK else None


def size_of(elements: Any, dtype: Any) -> int | None:
    if elements is None or (count := whole_number(elements)) is None or count < 0:
        return None
    return None if (size := item_size(str(dtype))) is None else whole_number(count * size)


def tidy(listed: str) -> str:
    """Return Ascend's spelling of an argument list without its line breaks, quotes and placeholders."""
    listed = listed.replace("\r", "").replace("\n", "").strip('" \t')
    return "" if listed == "N/A" or not listed.strip(";") else listed


def text(value: Any) -> str:
    return "" if value is None else str(value)


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
