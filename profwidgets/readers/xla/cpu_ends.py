"""On the CPU, an operation that hands its work to other threads returns at once. A span `end: NAME` is its true end."""

import numpy as np
import pandas as pd

from profwidgets.model import labels, schema
from profwidgets.model.arrays import Ints
from profwidgets.readers import times
from profwidgets.readers.chrome.trace import Trace
from profwidgets.readers.xla.spans import END_PREFIX


def whole_durations(trace: Trace, events: pd.DataFrame, rows: Ints) -> Ints:
    """Only the protobuf form links the two spans, so both forms pair them by name and time."""
    durations = events["duration_ns"].to_numpy().copy()
    is_end = trace.rows_where(lambda s: s.ph == "X" and s.name.startswith(END_PREFIX))
    closing = np.flatnonzero(is_end & times.usable(trace.columns["start_ns"], trace.columns["duration_ns"]))
    work = np.flatnonzero(schema.is_device_work(events))
    if not len(closing) or not len(work):
        return durations
    both = np.append(rows[work], closing)
    spans = pd.DataFrame(
        {
            "name": labels.split(trace.labels(both, lambda s: s.name.removeprefix(END_PREFIX)))[0],
            "thread": labels.split(trace.labels(both, lambda s: str(s.tid)))[0],
            "start": trace.column("start_ns", both),
            "end": trace.column("start_ns", both) + trace.column("duration_ns", both),
            "row": np.append(work, np.full(len(closing), -1)),
        }
    )
    late = _paired_in_turn(_without_prompt_ends(spans))
    durations[late["row"]] = np.maximum(late["end"], late["start_of_end"]) - late["start"]
    return durations


def _without_prompt_ends(spans: pd.DataFrame) -> pd.DataFrame:
    """Leave out the operations that end within their own span, and those ends."""
    spans = spans.sort_values(["name", "thread", "start"], kind="stable")
    name, thread, start, end, row = (spans[column].to_numpy() for column in ("name", "thread", "start", "end", "row"))
    is_pair = (name[:-1] == name[1:]) & (thread[:-1] == thread[1:]) & (row[:-1] >= 0) & (row[1:] < 0)
    is_pair &= start[1:] <= end[:-1]
    return spans.iloc[np.flatnonzero(~(np.append(is_pair, False) | np.append(False, is_pair)))]


def _paired_in_turn(spans: pd.DataFrame) -> pd.DataFrame:
    """An end is that of the earliest operation of its name that is open. With none, it began before the recording."""
    spans = spans.sort_values("start", kind="stable")
    is_end = spans["row"] < 0
    balance = pd.Series(np.where(is_end, -1, 1), index=spans.index).groupby(spans["name"]).cumsum()
    strays = (-balance.groupby(spans["name"]).cummin()).clip(lower=0)
    is_stray = strays > strays.groupby(spans["name"]).shift(fill_value=0)
    operations, ends = (
        part.assign(turn=part.groupby("name").cumcount()) for part in (spans[~is_end], spans[is_end & ~is_stray])
    )
    return operations.merge(ends[["name", "turn", "start"]], on=["name", "turn"], suffixes=("", "_of_end"))
