"""Giving every nanosecond of a step to exactly one cause."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from profwidgets.analysis import host_activity
from profwidgets.analysis.breakdown import RankWork, work_by_rank
from profwidgets.analysis.grouping import plain
from profwidgets.model import labels, schema
from profwidgets.model.arrays import Floats, Ints, run_starts
from profwidgets.model.intervals import Intervals, between_edges
from profwidgets.model.profile import Profile

_Columns = dict[str, Any]
_CAUSES = {"rank": "int64", "step": "int64", "category": "category", "name": "category", "time_ns": "int64"}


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
        for category, found in _rank_causes(work, op_type[work.rows])
    ]
    columns = {
        name: (labels.join if dtype == "category" else np.concatenate)([piece[name] for piece in pieces])
        for name, dtype in _CAUSES.items()
        if pieces
    }
    return plain(schema.table(_CAUSES, columns))


def _rank_causes(work: RankWork, op_type: pd.Categorical) -> Iterator[tuple[str, _Columns]]:
    busy = Intervals.none()
    for category, mask in (("compute", work.kernels), ("communication", work.collectives), ("copy", work.copies)):
        if not len(rows := np.flatnonzero(mask)):
            continue
        spans = work.spans(rows)
        which, window, pieces = spans.cut_to(work.windows)
        shares = even_shares(spans, pieces, behind=busy)
        yield category, _totals(work, window, labels.at(op_type, rows[which]), shares)
        busy |= spans
    yield "idle", _idle_causes(work, busy)


def even_shares(spans: Intervals, pieces: Intervals, *, behind: Intervals) -> Floats:
    """Return each piece's share of the time that `behind` does not hide."""
    if not len(pieces):
        return np.empty(0)
    exposed = spans - behind
    steady = between_edges(spans, pieces, exposed)
    each = steady.lengths * exposed.depth_at(steady.starts) / np.maximum(spans.depth_at(steady.starts), 1)
    earned = np.append(0, np.cumsum(each))
    first, stop = (np.searchsorted(steady.starts, edge) for edge in (pieces.starts, pieces.ends))
    shares: Floats = earned[stop] - earned[first]
    return shares


def _idle_causes(work: RankWork, busy: Intervals) -> _Columns:
    events = work.events
    layers = [(work.spans(rows), names) for rows, names in host_activity.activities(events) if len(rows)]
    idle = work.windows - busy
    steady = between_edges(idle, *(spans for spans, _ in layers))
    _, window, pieces = steady[idle.depth_at(steady.starts) > 0].cut_to(work.windows)
    has_host = labels.among(events["kind"], "operator", "python").any()
    otherwise = host_activity.BETWEEN_OPERATORS if has_host else host_activity.NOT_RECORDED
    names = host_activity.name_moments(layers, pieces.starts, otherwise=otherwise)
    return _totals(work, window, names, pieces.lengths.astype(np.float64))


def _totals(work: RankWork, window: Ints, names: pd.Categorical, times: Floats) -> _Columns:
    name_codes, texts = labels.split(names)
    cells, codes = np.unique(window * len(texts) + name_codes, return_inverse=True)
    window, totals = cells // len(texts), np.bincount(codes, times, len(cells))
    if (totals != (rounded := totals.astype(np.int64))).any():
        # Rounding the running sum, not each share, keeps the step's total exact.
        running = np.rint(pd.Series(totals).groupby(window).cumsum().to_numpy()).astype(np.int64)
        rounded = np.where(run_starts(window), running, np.diff(running, prepend=0))
    kept = rounded > 0
    step, name = work.step_numbers[window[kept]], labels.from_codes(cells[kept] % len(texts), texts)
    return {"step": step, "name": name, "time_ns": rounded[kept]}
