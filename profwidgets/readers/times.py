"""Microseconds as text to exact integer nanoseconds. A float would round an epoch time to 250 ns."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profwidgets.model.arrays import Ints, Mask
from profwidgets.readers.values import ABSENT

_NUMBER = r"^-?(\d{1,16}(\.\d{0,20})?|\d(\.\d{0,18})?[eE](\+?0*(1[0-5]|\d)|-0*1?\d))$"
_PICOSECONDS = pa.decimal128(28, 6)
_LARGEST_HIGH_WORD = 160  # the year 2063: a start plus a duration then still fits in 63 bits


def nanoseconds(microseconds: pa.Array) -> Ints:
    """Round each decimal to the nearest nanosecond, halves to even; `ABSENT` for any other text."""
    if not len(microseconds):
        return np.empty(0, dtype=np.int64)
    is_number = pc.match_substring_regex(microseconds, _NUMBER)
    decimals = pc.if_else(is_number, microseconds, "0").cast(_PICOSECONDS, safe=False)
    words = np.frombuffer(decimals.buffers()[1], dtype=np.int64, count=2 * len(decimals))
    low, high = words[0::2].view(np.uint64), words[1::2]
    # Long division of the 128-bit picoseconds by 1,000.
    quotient, remainder = (part.view(np.int64) for part in np.divmod(low, np.uint64(1000)))
    carry, picoseconds = np.divmod(high * (2**64 % 1000) + remainder, 1000)
    whole = high * (2**64 // 1000) + quotient + carry
    rounded = whole + (picoseconds + (whole & 1) > 500)
    return np.where(is_number.to_numpy(zero_copy_only=False) & (np.abs(high) <= _LARGEST_HIGH_WORD), rounded, ABSENT)


def usable(start_ns: Ints, duration_ns: Ints) -> Mask:
    return np.not_equal(start_ns, ABSENT) & (duration_ns >= 0)
