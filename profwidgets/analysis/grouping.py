"""Grouping rows by key columns, through integer codes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from profwidgets.model import labels
from profwidgets.model.arrays import Floats, Ints, sum_by


def combined_codes(*columns: Ints) -> tuple[Ints, int]:
    """Number the distinct combinations of non-negative integers, in order of appearance; also return how many."""
    codes, size = columns[0].astype(np.int64), int(columns[0].max(initial=0)) + 1
    for column in columns[1:]:
        width = int(column.max(initial=0)) + 1
        if size * width >= 2**62:
            codes, distinct = pd.factorize(codes)
            size = len(distinct)
        codes *= width
        codes += column
        size *= width
    # A small table grows as needed, and stays in the processor's cache; by default it would be sized for all rows.
    codes, distinct = pd.factorize(codes, size_hint=1024)
    return codes, len(distinct)


def example_rows(codes: Ints, size: int) -> Ints:
    """Return a row of each of `size` codes, to read from it what all rows of that code share."""
    rows = np.zeros(size, dtype=np.int64)
    rows[codes] = np.arange(len(codes))
    return rows


def codes_of(column: pd.Series) -> Ints:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return labels.split(column)[0]
    return pd.factorize(column, use_na_sentinel=False)[0]


def group(frame: pd.DataFrame, by: Sequence[str]) -> tuple[Ints, pd.DataFrame]:
    """Return each row's group, and a plain table of the groups' keys."""
    codes, size = combined_codes(*(codes_of(frame[column]) for column in by))
    return codes, plain(frame[list(by)].iloc[example_rows(codes, size)])


def plain(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` as users get it: with text for categoricals, and a default index."""
    columns = {name: _plain_column(column) for name, column in frame.items()}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(frame)), copy=False)


def _plain_column(column: pd.Series) -> pd.Series:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column.reset_index(drop=True)
    codes, texts = labels.split(column)
    return pd.Series(pd.array(texts, dtype="str").take(codes, allow_fill=True), copy=False)


def mean_and_variance(codes: Ints, values: Ints | Floats, size: int) -> tuple[Ints, Floats, Floats]:
    """Return the count, mean and sample variance per code; NaN where there are too few values."""
    count = np.bincount(codes, minlength=size)
    mean = sum_by(codes, values, size) / np.where(count > 0, count, np.nan)
    squares = np.bincount(codes, (values - mean[codes]) ** 2, minlength=size)
    return count, mean, squares / np.where(count > 1, count - 1, np.nan)


def ordinals(codes: Ints) -> Ints:
    """Number the rows of each code from 0, in order."""
    order = np.argsort(codes, kind="stable")
    counts = np.bincount(codes)
    numbers = np.empty(len(codes), dtype=np.int32)
    numbers[order] = np.arange(len(codes), dtype=np.int32)
    numbers -= (np.cumsum(counts) - counts).astype(np.int32)[codes]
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
