"""Quantiles that can be merged: counts in buckets that widen with the value, so the error is a fixed share of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from profwidgets.analysis.grouping import SortedGroups
from profwidgets.model.arrays import Floats, Ints, run_starts

RELATIVE_ERROR = 0.01  # finer than a plot shows, and some 2,000 buckets hold any duration
_GROWTH = (1 + RELATIVE_ERROR) / (1 - RELATIVE_ERROR)
_BUCKETS = int(np.log(2.0**63) / np.log(_GROWTH)) + 3


@dataclass(frozen=True)
class Sketch:
    """The durations of several `names`. A cell is a name's place times the number of buckets, plus a bucket."""

    names: list[str]
    cells: NDArray[np.uint32]
    counts: NDArray[np.uint32]

    @classmethod
    def of(cls, names: list[str], durations: SortedGroups) -> "Sketch":
        values = durations.values
        buckets = np.where(values > 0, np.ceil(np.log(np.maximum(values, 1)) / np.log(_GROWTH)) + 1, 0)
        cells = np.repeat(np.arange(len(names)), durations.counts) * _BUCKETS + buckets.astype(np.int64)
        firsts = np.flatnonzero(run_starts(cells))
        return cls(names, cells[firsts].astype(np.uint32), np.diff(firsts, append=len(cells)).astype(np.uint32))


def merged_quantiles(sketches: Sequence[Sketch], names: pd.Index, levels: Sequence[float]) -> Floats:
    """Return a row per name and a column per level, interpolated linearly, each within `RELATIVE_ERROR`."""
    counts = np.zeros(len(names) * _BUCKETS, dtype=np.int64)
    for sketch in sketches:
        own_name, bucket = np.divmod(sketch.cells, _BUCKETS)
        counts[names.get_indexer(pd.Index(sketch.names))[own_name] * _BUCKETS + bucket] += sketch.counts
    sizes, running = counts.reshape(-1, _BUCKETS).sum(axis=1), np.cumsum(counts)
    places, firsts = np.outer(sizes - 1, levels), (np.cumsum(sizes) - sizes)[:, np.newaxis]
    below, above = (
        _middles(np.searchsorted(running, firsts + rounded(places).astype(np.int64), side="right") % _BUCKETS)
        for rounded in (np.floor, np.ceil)
    )
    return np.asarray(below + (above - below) * (places % 1))


def _middles(buckets: Ints) -> Floats:
    return np.where(buckets > 0, 2 * _GROWTH ** (buckets - 1.0) / (_GROWTH + 1), 0.0)
