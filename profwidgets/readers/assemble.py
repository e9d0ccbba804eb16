"""From what a reader found in one file to a profile of each rank in it."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from profwidgets.meaning.roles import Role
from profwidgets.model import labels, links, schema, steps
from profwidgets.model.arrays import Ints, Mask, pick, rows_by, run_starts
from profwidgets.model.errors import Problem
from profwidgets.model.intervals import Intervals
from profwidgets.model.profile import CUT_SHORT, UNTIMED
from profwidgets.model.recording import Recording, Setup, single_part
from profwidgets.readers.settle import op_types, roles


@dataclass
class Reading:
    """What a reader hands over.

    Attributes:
        events: A table of `schema.EVENTS`, in any order. The reader sets what its format records, and leaves
            the rest unknown: host parents, steps and most operator types are worked out here.
        rank: The rank, if the file names one for all events. If `has_ranks`, the `rank` column holds instead.
        call_order: Settles which of two events with equal times is the outer one: the lower number.
        doubtful: Operators that may really be users' ranges, in formats that do not tell them apart.
        tables: Side tables. Memory rows that name no operator have a `lane` column to find it by.
        flaw: `CUT_SHORT` or `UNTIMED`, if the file is so.
    """

    events: pd.DataFrame
    rank: int | None = None
    has_ranks: bool = False
    setup: Setup = field(default_factory=Setup)
    call_order: Ints | None = None
    doubtful: Mask | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    flaw: str = ""


def assemble(reading: Reading, *, default_rank: int = 0, step_marks: re.Pattern[str] | None = None) -> list[Recording]:
    """Return a profile per rank. The reading's events are used up, so that a large table is not held twice."""
    order = _time_order(reading)
    if reading.has_ranks:
        ranks = reading.events["rank"].to_numpy()[order]
        shares = {int(ranks[places[0]]): order[places] for places in rows_by(ranks)}
    else:
        shares = {default_rank if reading.rank is None else reading.rank: order}
    tables = [schema.take(reading.events, rows) for rows in shares.values()]
    reading.events = pd.DataFrame()
    profiles: list[Recording] = []
    for rank, rows in shares.items():
        doubtful = None if reading.doubtful is None else reading.doubtful[rows]
        events = _complete(tables.pop(0), rank, doubtful, step_marks)
        windows = _windows(events, rank, reading.flaw)
        profiles.append(
            Recording(
                events=events,
                windows=windows,
                parts=single_part(rank, len(events)),
                tables={name: _side_table(name, reading, events, rank) for name in schema.SIDE_TABLES},
                setups={rank: reading.setup},
                has_device_work=bool(schema.is_device_work(events).any()),
                problems=() if profiles else tuple(reading.problems),
            )
        )
    return profiles


def _time_order(reading: Reading) -> Ints:
    """Sort by start, with what can enclose an event ahead of it."""
    events = reading.events
    order = np.argsort(schema.starts(events), kind="stable")
    first = run_starts(schema.starts(events)[order])
    tied = ~(first & np.append(first[1:], True))
    rows = order[tied]
    codes, kinds = labels.split(events["kind"])
    depth = np.array([(*schema.KINDS, "").index(kind) for kind in kinds])[codes[rows]]
    call_order = rows if reading.call_order is None else reading.call_order[rows]
    longest = -events["duration_ns"].to_numpy()[rows]
    order[tied] = rows[np.lexsort((call_order, depth, longest, schema.starts(events)[rows]))]
    return order


def _complete(events: pd.DataFrame, rank: int, doubtful: Mask | None, marks: re.Pattern[str] | None) -> pd.DataFrame:
    events = events.assign(rank=np.int32(rank), parent=links.nest(events))
    if doubtful is not None and doubtful.any():
        events = events.assign(kind=op_types.settle_annotations(events, doubtful))
    events = roles.of_work(op_types.describe(roles.by_name(events)))
    if marks:
        events = steps.remark(events, marks)
    if len(numbers := steps.mark_numbers(events, may_repeat=marks is None)):
        events = events.assign(step=steps.assign(events, numbers))
    return events


def _windows(events: pd.DataFrame, rank: int, flaw: str) -> pd.DataFrame:
    found = steps.windows(events)
    flawed = np.full(len(found), flaw in (CUT_SHORT, UNTIMED))
    if flaw == CUT_SHORT:
        # Device work is written last and in time order, so a step is whole if a later one has some.
        work = schema.is_device_work(events)
        flawed = found["step"].to_numpy() >= events["step"].to_numpy()[work].max(initial=schema.NO_STEP)
    found.insert(0, "rank", np.int32(rank))
    return found.assign(flaw=pd.array(np.where(flawed, flaw, ""), dtype="str"))


def _side_table(name: str, reading: Reading, events: pd.DataFrame, rank: int) -> pd.DataFrame:
    found = reading.tables.get(name, pd.DataFrame())
    if reading.has_ranks and "rank" in found:
        found = found[found["rank"] == rank]
    if name == "memory" and len(found):
        found = _place_allocations(found.sort_values("time_ns", kind="stable"), events)
    return schema.table(schema.SIDE_TABLES[name], found.assign(rank=rank))


def _place_allocations(memory: pd.DataFrame, events: pd.DataFrame) -> pd.DataFrame:
    times = memory["time_ns"].to_numpy()
    marks = np.flatnonzero(steps.is_mark(events))
    if len(marks):
        found = Intervals.of(events, marks).innermost_at(times)
        memory = memory.assign(step=pick(events["step"].to_numpy()[marks], found, schema.NO_STEP))
    if "lane" not in memory:
        return memory
    # `aten::empty` makes nearly every allocation; its caller is the one to name.
    callers = labels.among(events["kind"], "operator") & ~schema.has_role(events, Role.ALLOCATOR)
    operators = np.full(len(memory), -1)
    for lane, places in memory.groupby("lane").indices.items():
        rows = np.flatnonzero(callers & labels.among(events["lane"], str(lane)))
        operators[places] = pick(rows, Intervals.of(events, rows).innermost_at(times[places]))
    return memory.assign(operator=labels.at(events["name"], operators))
