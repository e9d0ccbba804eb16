"""Short names for the array types that the code passes around, and helpers on runs of equal keys."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]

NO_ROW = -1
LONG_AGO, FAR_AHEAD = -(2**62), 2**62
"""Times beyond any that is recorded, with room left to add to them."""

_MOST_COMPARED = 12  # one look-up in a table costs about as much as so many comparisons


def pick(values: NDArray[Any], rows: Ints, missing: object = NO_ROW) -> NDArray[Any]:
    """Return `values[rows]`, with `missing` where a row is -1."""
    if not len(values):
        return np.full(np.shape(rows), missing, dtype=values.dtype)
    found = values[rows]
    found[rows < 0] = missing
    return found


def is_one_of(codes: Ints, wanted: Sequence[int], size: int) -> Mask:
    """Mark the `wanted` among codes below `size`."""
    if len(wanted) > _MOST_COMPARED:
        return np.isin(np.arange(size), wanted).take(codes)
    found = np.zeros(len(codes), dtype=bool)
    for code in wanted:
        found |= codes == int(code)
    return found


def run_starts(*sorted_keys: NDArray[Any]) -> Mask:
    """Mark the first row of each run of equal keys."""
    first = np.zeros(len(sorted_keys[0]), dtype=bool)
    first[:1] = True
    for key in sorted_keys:
        first[1:] |= key[1:] != key[:-1]
    return first


def rows_by(*keys: NDArray[Any]) -> list[Ints]:
    """Return the rows of each distinct key, in order of key and then of row."""
    order = np.lexsort(keys[::-1])
    return np.split(order, np.flatnonzero(run_starts(*(key[order] for key in keys)))[1:]) if len(order) else []


def renumbering(kept_rows: Ints, size: int) -> Ints:
    """Map each of `size` old rows to its place among `kept_rows`, or to -1."""
    new_rows = np.full(size, NO_ROW, dtype=np.int32)
    new_rows[kept_rows] = np.arange(len(kept_rows), dtype=np.int32)
    return new_rows


def sum_by(codes: Ints, values: NDArray[Any], size: int) -> NDArray[Any]:
    """Sum `values` per code. Unlike `bincount`, it keeps integers exact."""
    sums = np.zeros(size, dtype=values.dtype)
    np.add.at(sums, codes, values)
    return sums
