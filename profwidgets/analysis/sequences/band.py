"""Points on a longest common subsequence of known length, found within the band of diagonals that it can touch."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from profwidgets.model.arrays import Ints


def waypoints(left: Ints, right: Ints, length: int, stride: int) -> list[tuple[int, int]]:
    """Return positions in both sequences, `stride` apart in `left`, through which one longest alignment passes."""
    rows = [*range(0, len(left), stride), len(left)]
    mirrored = [len(left) - row for row in reversed(rows)]
    before = list(_score_rows(left, right, length, rows))
    after = list(_score_rows(left[::-1], right[::-1], length, mirrored))[::-1]
    points = [(0, 0)]
    for row, head, tail in zip(rows[1:-1], before, after[1:], strict=False):
        columns = np.arange(max(row - len(left) + length, 0), min(row + len(right) - length, len(right)) + 1)
        # The leftmost best column of every row lies on the same alignment.
        points.append((row, int(columns[np.argmax(_scores(*head, columns) + _scores(*tail, len(right) - columns))])))
    return [*points, (len(left), len(right))]


def _score_rows(left: Ints, right: Ints, length: int, rows: list[int]) -> Iterator[tuple[int, int, int, int]]:
    """Yield, for each of `rows` but the first, the first and last column, the score at the first, and a bit per column.

    This is the bit-parallel recurrence of Allison and Dix in Hyyrö's form; a bit is 0 where the score rises.
    """
    first = last = score = flat = 0
    for start, stop in pairwise(rows):
        dropped = max(start - len(left) + length, 0) - first
        score += dropped - (flat & _ones(dropped)).bit_count()
        first, added = first + dropped, min(stop + len(right) - length, len(right)) - last
        flat = flat >> dropped | _ones(added) << last - first
        last += added
        names, window = left[start:stop].tolist(), right[first:last]
        places = {
            name: int.from_bytes(np.packbits(window == name, bitorder="little").tobytes(), "little")
            for name in set(names)
        }
        for name in names:
            hits = flat & places[name]
            flat = (flat + hits) | (flat ^ hits)
        flat &= _ones(last - first)
        yield first, last, score, flat


def _scores(first: int, last: int, score: int, flat: int, columns: Ints) -> Ints:
    packed = np.frombuffer(flat.to_bytes((last - first) // 8 + 1, "little"), dtype=np.uint8)
    rises = np.unpackbits(packed, count=last - first, bitorder="little") == 0
    return np.asarray(score + np.append(0, np.cumsum(rises))[columns - first])


def _ones(count: int) -> int:
    return (1 << count) - 1
