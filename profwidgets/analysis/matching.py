"""A longest common subsequence of two lists of names."""

import warnings
from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np
import pandas as pd
from rapidfuzz.distance import LCSseq

from profwidgets.model.arrays import NO_ROW, Ints
from profwidgets.model.errors import ProfileWarning

MAX_WORK = 10**12
"""Comparisons of one name with another that a proof or a search may take: some 20 seconds each."""

_FIRST_WINDOW = 4096
_GROWTH = 4


def match_sequences(base: Sequence[str] | pd.Series, candidate: Sequence[str] | pd.Series) -> pd.DataFrame:
    """Align two lists of names on a longest common subsequence.

    Returns the columns `base` and `candidate`: every position of each list once and in order, with -1 opposite
    one that has no match. `result.attrs["optimal"]` is True, unless a proof would take more than 10¹²
    comparisons (a million names a side, with half of them changed): then it is False, and a warning says so.
    """
    codes: defaultdict[str, int] = defaultdict(count().__next__)
    left, right = (np.fromiter(map(codes.__getitem__, side), np.int32, len(side)) for side in (base, candidate))
    in_left, in_right = (np.bincount(side, minlength=len(codes)) for side in (left, right))
    # rapidfuzz has a fast table for codes below 256, so the most frequent names get those.
    rank = np.argsort(np.argsort(-np.minimum(in_left, in_right), kind="stable")).astype(np.uint32)
    left_rows, right_rows = np.flatnonzero(in_right[left]), np.flatnonzero(in_left[right])
    pairs, is_optimal = _longest(*(array("I", rank[side].tobytes()) for side in (left[left_rows], right[right_rows])))
    if not is_optimal:
        message = "The sequences differ too much to prove their alignment the longest; a longer one may exist."
        warnings.warn(message, ProfileWarning, stacklevel=2)
    table = _interleave(left_rows[pairs[0]], right_rows[pairs[1]], len(left), len(right))
    table.attrs["optimal"] = is_optimal
    return table


def _longest(left: "array[int]", right: "array[int]") -> tuple[Ints, bool]:
    """Align window by window, which is linear, and widen the windows until the result is proven longest."""
    longer, window, best_length = max(len(left), len(right)), _FIRST_WINDOW, None
    pairs = _by_windows(left, right, window)
    while window < longer:
        unmatched = len(left) + len(right) - 2 * pairs.shape[1]
        if best_length is None and min(unmatched, longer) * min(len(left), len(right)) <= MAX_WORK:
            # With a cutoff, only the band of diagonals that could do better is searched.
            best_length = max(LCSseq.similarity(left, right, score_cutoff=pairs.shape[1] + 1), pairs.shape[1])
        if pairs.shape[1] == best_length:
            break
        window *= _GROWTH
        if min(window, len(left), len(right)) * longer * (_GROWTH if best_length else _GROWTH**3) > MAX_WORK:
            return pairs, False
        pairs = max(pairs, _by_windows(left, right, window), key=lambda found: found.shape[1])
    return pairs, True


def _by_windows(left: "array[int]", right: "array[int]", window: int) -> Ints:
    """Keep the first half of each window's alignment: its end is distorted by where the window was cut."""
    found, i, j = [np.empty((2, 0), dtype=np.int64)], 0, 0
    while i < len(left) and j < len(right):
        pairs = _align(left[i : i + window], right[j : j + window])
        is_last = i + window >= len(left) and j + window >= len(right)
        if not is_last:
            pairs = pairs[:, : max(np.searchsorted(pairs.max(axis=0), window // 2), 1)]
        found.append(pairs + np.array([[i], [j]]))
        if is_last:
            break
        if pairs.size:
            i, j = (found[-1][:, -1] + 1).tolist()
        elif len(left) - i > len(right) - j:
            i += window // 2
        else:
            j += window // 2
    return np.concatenate(found, axis=1)


def _align(left: "array[int]", right: "array[int]") -> Ints:
    blocks = np.array([tuple(block) for block in LCSseq.editops(left, right).as_matching_blocks()], dtype=np.int64)
    sizes = blocks[:, 2]
    within = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.asarray(np.repeat(blocks[:, :2].T, sizes, axis=1) + within)


def _interleave(left: Ints, right: Ints, left_size: int, right_size: int) -> pd.DataFrame:
    """Lay the matches out as a text diff does: between two of them, what was removed and then what was added."""
    added_before = np.append(0, right - np.arange(len(right)))
    places = left + added_before[1:]
    columns = np.full((2, left_size + right_size - len(left)), NO_ROW)
    rows = np.repeat(added_before, np.diff(left, prepend=0, append=left_size))
    rows += np.arange(left_size)
    columns[0, rows] = np.arange(left_size)
    in_right = columns[0] == NO_ROW
    in_right[places] = True
    columns[1, in_right] = np.arange(right_size)
    return pd.DataFrame({"base": columns[0], "candidate": columns[1]}, copy=False)
