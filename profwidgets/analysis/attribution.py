"""Giving every nanosecond of a step to exactly one cause."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from profwidgets.analysis import host_activity
from profwidgets.analysis.breakdown import RankWork, work_by_rank
from profwidgets.analysis.grouping import plain
from profwidgets.model import labels, schema
from profwidgets.model.arrays import Floats, Ints, Mask, run_starts
from profwidgets.model.intervals import Intervals
from profwidgets.model.profile import Profile

_Columns = dict[str, Any]
_CAUSES = {"rank": "int64", "step": "int64", "category": "category", "name": "category", "time_ns": "int64"}
_NOTHING = Intervals(np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64))


def step_causes(profile: Profile, op_types: pd.Categorical | None = None) -> pd.DataFrame:
    """Return `rank`, `step`, `category`, `name` and `time_ns`; a step's rows add up to its time exactly.

    `compute` goes to kernel types, shared evenly among kernels that run together; exposed `communication` to
    collective types; exposed `copy` to directions; and `idle` to what the host was doing.
    `op_types` replaces the column of that name in the recording's events.
    """
    op_type = pd.Categorical(profile.recording.events["op_type"]) if op_types is None else op_types
    pieces = [
        {
            "rank": np.full(len(found["step"]), work.rank),
            "category": labels.constant(category, len(found["step"])),
            **found,
        }
        for work in work_by_rank(profile)
        for category, found in _rank_causes(work, op_type[work.first_row : work.first_row + len(work.events)])
    ]
    columns = {
        name: (labels.join if dtype == "category" else np.concatenate)([piece[name] for piece in pieces])
        for name, dtype in _CAUSES.items()
        if pieces
    }
    return plain(schema.table(_CAUSES, columns))


def _rank_causes(work: RankWork, op_type: pd.Categorical) -> Iterator[tuple[str, _Columns]]:
    busy = _NOTHING
    for category, mask in (("compute", work.kernels), ("communication", work.collectives), ("copy", work.copies)):
        rows = np.flatnonzero(mask)
        spans = Intervals.of(work.events, rows)
        which, window, pieces = _cut(spans, work.windows)
        shares = _even_shares(spans, pieces, behind=busy)
        yield category, _totals(work, window, labels.at(op_type, rows[which]), shares)
        busy |= spans
    yield "idle", _idle_causes(work, busy)


def _cut(spans: Intervals, windows: Intervals) -> tuple[Ints, Ints, Intervals]:
    """Cut spans at the windows' edges. Return each piece's span, its window, and the pieces."""
    order = np.argsort(windows.starts, kind="stable")
    first = np.searchsorted(np.maximum.accumulate(windows.ends[order]), spans.starts, side="right")
    counts = np.maximum(np.searchsorted(windows.starts[order], spans.ends) - first, 0)
    which = np.repeat(np.arange(len(spans)), counts)
    window = order[np.arange(len(which)) + np.repeat(first - (np.cumsum(counts) - counts), counts)]
    starts = np.maximum(spans.starts[which], windows.starts[window])
    return which, window, Intervals(starts, np.maximum(starts, np.minimum(spans.ends[which], windows.ends[window])))


def _edges(*sets: Intervals) -> Ints:
    points = np.sort(np.concatenate([edge for spans in sets for edge in (spans.starts, spans.ends)]), kind="stable")
    return points[run_starts(points)]


def _running(spans: Intervals, times: Ints) -> Ints:
    """Count the spans that hold each of the sorted `times`."""
    changes = np.zeros(len(times) + 1, dtype=np.int32)
    np.add.at(changes, np.searchsorted(times, spans.starts), np.int32(1))
    np.subtract.at(changes, np.searchsorted(times, spans.ends), np.int32(1))
    return np.cumsum(changes, out=changes)[:-1]


def _even_shares(spans: Intervals, pieces: Intervals, *, behind: Intervals) -> Floats:
    """Return each piece's share of the time that `behind` does not hide."""
    if not len(pieces):
        return np.empty(0)
    points = _edges(spans, pieces, behind)
    exposed: Mask = _running(behind, points[:-1]) == 0
    earned = np.append(0, np.cumsum(exposed * np.diff(points) / np.maximum(_running(spans, points[:-1]), 1)))
    shares: Floats = earned[np.searchsorted(points, pieces.ends)] - earned[np.searchsorted(points, pieces.starts)]
    return shares


def _idle_causes(work: RankWork, busy: Intervals) -> _Columns:
    events = work.events
    layers = [(Intervals.of(events, rows), names) for rows, names in host_activity.activities(events)]
    points = _edges(work.windows, busy, *(spans for spans, _ in layers))
    idle = np.flatnonzero(_running(busy, points[:-1]) == 0)
    _, window, pieces = _cut(Intervals(points[idle], points[idle + 1]), work.windows)
    has_host = labels.among(events["kind"], "operator", "python").any()
    otherwise = host_activity.BETWEEN_OPERATORS if has_host else host_activity.NOT_RECORDED
    names = host_activity.name_moments(layers, pieces.starts, otherwise=otherwise)
    return _totals(work, window, names, (pieces.ends - pieces.starts).astype(np.float64))


def _totals(work: RankWork, window: Ints, names: pd.Categorical, times: Floats) -> _Columns:
    name_codes, texts = labels.split(names)
    cells, codes = np.unique(window * len(texts) + name_codes, return_inverse=True)
    window, totals = cells // len(texts), np.bincount(codes, times, len(cells))
    # Rounding the running sum, not each share, keeps the step's total exact.
    running = np.rint(pd.Series(totals).groupby(window).cumsum().to_numpy()).astype(np.int64)
    rounded = np.where(run_starts(window), running, np.diff(running, prepend=0))
    kept = rounded > 0
    step, name = work.steps["step"].to_numpy()[window[kept]], labels.from_codes(cells[kept] % len(texts), texts)
    return {"step": step, "name": name, "time_ns": rounded[kept]}
