"""Grouping rows by key columns, through integer codes."""

import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from profwidgets.model import labels
from profwidgets.model.arrays import (
    BLOCK_ROWS,
    Floats,
    Ints,
    blocks,
    combined_codes,
    count_by,
    example_rows,
    run_starts,
    sum_by,
)


def codes_of(column: pd.Series) -> Ints:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return labels.split(column)[0]
    return pd.factorize(column, use_na_sentinel=False)[0]


def checksums(column: labels.Labels) -> Ints:
    """Return for each label a number that it has in any run."""
    codes, texts = labels.split(column)
    return np.array([zlib.crc32(text.encode(errors="replace")) for text in texts], dtype=np.int64)[codes]


def group(frame: pd.DataFrame, by: Sequence[str]) -> tuple[Ints, pd.DataFrame]:
    """Return each row's group, and a plain table of the groups' keys."""
    codes, size = combined_codes(*(codes_of(frame[column]) for column in by))
    return codes, plain(frame[list(by)].iloc[example_rows(codes, size)])


def plain(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` as users get it: with text for categoricals, and a default index."""
    columns = [column for _, column in frame.items()]
    with ThreadPoolExecutor() as threads:  # Arrow copies text without Python's lock
        converted = (threads.map if len(frame) > BLOCK_ROWS else map)(_plain_column, columns)
    return pd.DataFrame(dict(zip(frame, converted, strict=True)), index=pd.RangeIndex(len(frame)), copy=False)


def _plain_column(column: pd.Series) -> pd.Series:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column.reset_index(drop=True)
    codes, texts = labels.split(column)
    known = pd.Series(texts, dtype="str").array
    # Taken at once, a long column would be copied each time it outgrew its buffer.
    pieces = [pd.Series(known.take(codes[block], allow_fill=True), copy=False) for block in blocks(max(len(codes), 1))]
    return pd.concat(pieces, ignore_index=True) if len(pieces) > 1 else pieces[0]


def whole_sums(groups: Any) -> pd.DataFrame:
    """Sum a grouped table; a sum that lacks a term is missing. pandas 2 has no `skipna` here."""
    sums: pd.DataFrame = groups.sum()
    return sums.where(groups.count().eq(groups.size(), axis=0))


def mean_and_variance(codes: Ints, values: Ints | Floats, size: int) -> tuple[Ints, Floats, Floats]:
    """Return the count, mean and sample variance per code; NaN where there are too few values."""
    count, squares = count_by(codes, size), np.zeros(size)
    mean = sum_by(codes, values, size) / np.where(count > 0, count, np.nan)
    for block in blocks(len(codes)):
        np.add.at(squares, codes[block], (values[block] - mean[codes[block]]) ** 2)
    return count, mean, squares / np.where(count > 1, count - 1, np.nan)


def ordinals(codes: Ints, size: int) -> Ints:
    """Number the rows of each of `size` codes from 0, in order."""
    numbers, counts = np.empty(len(codes), dtype=np.int32), np.zeros(size, dtype=np.int64)
    for block in blocks(len(codes)):
        order = np.argsort(codes[block], kind="stable")
        ordered = codes[block][order]
        firsts = np.flatnonzero(run_starts(ordered))
        lengths = np.diff(firsts, append=len(order))
        numbers[block][order] = np.arange(len(order)) + np.repeat(counts[ordered[firsts]] - firsts, lengths)
        counts[ordered[firsts]] += lengths
    return numbers


@dataclass(frozen=True)
class SortedGroups:
    """Values sorted within groups, none of them empty: one sort then gives every quantile."""

    values: Ints
    firsts: Ints
    counts: Ints

    @classmethod
    def of(cls, codes: Ints, values: Ints) -> "SortedGroups":
        counts = np.bincount(codes)
        width = int(values.max(initial=0)) + 1
        if len(counts) * width < 2**63:
            ordered = np.sort(codes.astype(np.int64) * width + values) % width
        else:
            ordered = values[np.lexsort((values, codes))]
        return cls(ordered, np.cumsum(counts) - counts, counts)

    def quantiles(self, levels: Sequence[float] | Floats, groups: Ints | slice = slice(None)) -> Floats:
        """Return a row per group and a column per level, interpolated linearly."""
        places = np.outer(self.counts[groups] - 1, levels)
        firsts = self.firsts[groups, np.newaxis]
        below, above = (self.values[firsts + rounded(places).astype(np.int64)] for rounded in (np.floor, np.ceil))
        found: Floats = below + (above - below) * (places % 1)
        return found
