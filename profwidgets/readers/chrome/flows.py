"""Flows: arrows whose two ends share an id, and have exactly the thread and the start of the events that they join."""

import numpy as np
import pandas as pd

from profwidgets.model import links
from profwidgets.model.arrays import NO_ROW, Ints, Mask, pick
from profwidgets.readers.chrome.decode import FLOW_ID
from profwidgets.readers.chrome.trace import Trace


def flow_sources(trace: Trace, category: str, rows: Ints, *, sources: Mask, targets: Mask) -> Ints:
    """Return for each event, which is one of the trace's `rows`, the event that a flow leads from; or -1."""
    threads = trace.labels(np.arange(len(trace.columns["code"])), lambda s: f"{s.pid} {s.tid}").codes
    starts = trace.column("start_ns", rows)

    def ends_of(phase: str, wanted: Mask) -> pd.DataFrame:
        ends = np.flatnonzero(trace.rows_where(lambda s: s.ph == phase and s.cat == category))
        spans, times = np.flatnonzero(wanted), trace.column("start_ns", ends)
        place = links.look_up(threads[ends], times, known_ids=threads[rows[spans]], known_times=starts[spans])
        row = pick(spans, place)
        found = pd.DataFrame(
            {"id": trace.column(FLOW_ID, ends), "row": np.where(pick(starts, row) == times, row, NO_ROW)}
        )
        # Ascend's id is the task's start, which two streams can share.
        return found.assign(turn=found.groupby("id").cumcount())

    pairs = ends_of("s", sources).merge(ends_of("f", targets), on=["id", "turn"], suffixes=("_source", "_target"))
    pairs = pairs[pairs["row_target"] >= 0]
    found = np.full(len(rows), NO_ROW, dtype=np.int32)
    found[pairs["row_target"]] = pairs["row_source"]
    return found
