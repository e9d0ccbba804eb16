"""Giving a graph's nodes the times that a profile measured."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd
from rapidfuzz import fuzz
from rapidfuzz.distance import LCSseq

from profwidgets.model import labels, links, schema
from profwidgets.model.arrays import NO_ROW, Ints, sum_by
from profwidgets.model.errors import ProfileError
from profwidgets.model.flaws import CUT_SHORT
from profwidgets.model.graph import Graph
from profwidgets.model.profile import Profile
from profwidgets.model.prose import brief_list
from profwidgets.model.tensors import shape_text
from profwidgets.readers.graphs.trace_calls import Call, Calls

_SAME_SEQUENCE = 0.97
"""The share of calls to be found in order. Where times are whole microseconds, a brief call hides in its neighbour."""
_CURE = "Record both in one run, or leave out profile= to see the clusters without times."


def by_name(graph: Graph, profile: Profile) -> Graph:
    """In graph mode a kernel has the name of its node. Times are those of the step with the median total."""
    operators = graph.nodes[graph.nodes["kind"] == "operator"].drop_duplicates("name", keep=False)
    events, work = profile.recording.events, _work(profile)
    found = events[["rank", "step", "name", "duration_ns"]].iloc[work].assign(row=work).astype({"name": object})
    found = found.merge(profile.windows[["rank", "step"]])
    kernel_names = found["name"].nunique()
    found = found.merge(operators[["id", "name"]].rename(columns={"id": "node"}))
    if (matched := found["node"].nunique()) * 2 < max(min(len(operators), kernel_names), 1):
        raise ProfileError(
            f"The profile {profile.name!r} is of another run than {graph.name}, or of another stage of its "
            f"compilation: only {matched:,} of the graph's {len(operators):,} operators name a kernel in it. {_CURE}"
        )
    totals = found.groupby(["rank", "step"])["duration_ns"].agg(["size", "sum"])
    totals = totals[totals["size"] == totals["size"].max()].sort_values("sum", kind="stable").reset_index()
    kernels = found.merge(totals.iloc[[len(totals) // 2]][["rank", "step"]])[["node", "row"]]
    return _timed(graph, profile, kernels, kernels["node"].to_numpy())


def by_call_order(graph: Graph, calls: Calls, profile: Profile) -> Graph:
    """Find each thread's sequence of operators in the profile. Ids do not serve: they also match by chance."""
    operators = _Operators(profile, {call.name for call in calls.outermost})
    steps = [list(step) for _, step in groupby(calls.outermost, key=lambda call: call.step)]
    matches = [operators.match(steps, rank, calls.pid) for rank in profile.ranks]
    best = max(matches, key=_Match.fit)
    if 2 * len(best.rows) < max(map(len, steps)):
        raise ProfileError(
            f"The profile {profile.name!r} is of another run than {graph.name}: the graph's "
            f"{len(calls.outermost):,} calls do not occur in it in their order. {_CURE}"
        )
    # Where the data decides a size, it differs from step to step. Another batch size changes nearly all of them.
    if 4 * best.other_shapes > best.shapes_compared:
        raise ProfileError(
            f"The profile {profile.name!r} is of another run than {graph.name}: it has the same operators, but "
            f"{best.other_shapes:,} of them have other shapes. {_CURE}"
        )
    found = pd.DataFrame({"node": list(best.rows), "operator": list(best.rows.values())})
    found = found[found["node"].isin(graph.nodes["id"])]
    kernels = found.merge(pd.DataFrame({"row": operators.work, "operator": operators.work_owner}))[["node", "row"]]
    notes = [f"Times are those of rank {best.rank}."] if len(matches) > 1 else []
    if not best.is_same_process:
        notes.append(
            f"The profile may be of another run: it has no thread of process {calls.pid}. Its operators and shapes "
            "agree with the graph, so its times are used."
        )
    return _timed(replace(graph, notes=(*graph.notes, *notes)), profile, kernels, found["node"].to_numpy())


def _work(profile: Profile) -> Ints:
    events = profile.recording.events
    return np.flatnonzero(schema.is_device_work(events) | profile.is_kind("kernel", events))


def _timed(graph: Graph, profile: Profile, kernels: pd.DataFrame, found_nodes: Ints) -> Graph:
    """A node that was found but launched nothing took no device time. The time of any other is unknown."""
    nodes, rows = graph.nodes, graph.rows(kernels["node"])
    durations = profile.recording.events["duration_ns"].to_numpy()[kernels["row"].to_numpy()]
    unknown = ((nodes["kind"] == "operator") & ~nodes["id"].isin(found_nodes)).to_numpy()
    timed = nodes.assign(
        time_ns=pd.arrays.IntegerArray(sum_by(rows, durations, len(nodes)), unknown),
        launches=np.where(unknown, 1, np.bincount(rows, minlength=len(nodes))),
    )
    notes = [f"{unknown.sum():,} operators are not in the profile, and have no time."] if unknown.any() else []
    if cut := sorted(set(profile.windows["step"][profile.windows["flaw"] == CUT_SHORT])):
        notes.append(f"The profile was cut short, so times from step {brief_list(cut)} may lack kernels.")
    return replace(graph, nodes=timed, notes=(*graph.notes, *notes), profile=profile, kernels=kernels)


class _Lane(NamedTuple):
    name: str
    rows: Ints
    text: str
    """A character for each operator, so that finding a sequence is a search for a substring."""


class _Match(NamedTuple):
    rank: int
    rows: dict[int, int]
    """For each call that was found, its row of the recording."""
    shapes_compared: int
    other_shapes: int
    is_same_process: bool

    def fit(self) -> tuple[bool, int]:
        """The ranks of a job run the same operators, so only the process tells them apart."""
        return self.is_same_process and bool(self.rows), len(self.rows) - self.other_shapes


class _Operators:
    """The profile's operators at the depth of the graph: the outermost ones that bear one of its names."""

    def __init__(self, profile: Profile, names: set[str]) -> None:
        self._events = events = profile.recording.events
        parent = events["parent"].to_numpy()
        is_operator = links.outermost(
            parent, labels.among(events["name"], *names) & labels.among(events["side"], "host")
        )
        if profile.recording.has_device_work:
            self.work = _work(profile)
            self.work_owner = links.nearest(parent, is_operator, events["launcher"].to_numpy()[self.work])
        else:
            self.work = self.work_owner = np.flatnonzero(is_operator)
        owned = self.work_owner >= 0
        self._time = sum_by(self.work_owner[owned], events["duration_ns"].to_numpy()[self.work[owned]], len(events))
        rows = np.flatnonzero(is_operator)
        rows = rows if profile.selected is None else np.intersect1d(rows, profile.selected)
        self._letters = {name: chr(code) for code, name in enumerate(sorted(names))}
        self._lanes: dict[int, list[_Lane]] = {}
        for _, lane in events[["rank", "lane", "name"]].iloc[rows].groupby(["rank", "lane"], observed=True):
            text = "".join(map(self._letters.__getitem__, lane["name"].tolist()))
            self._lanes.setdefault(lane["rank"].iloc[0], []).append(
                _Lane(lane["lane"].iloc[0], lane.index.to_numpy(), text)
            )

    def match(self, steps: list[list[Call]], rank: int, pid: str) -> _Match:
        """A step counts as found only if all of its threads are."""
        pairs: list[tuple[Call, int]] = []
        for step in steps:
            threads = [[call for call in step if call.thread == thread] for thread in {call.thread for call in step}]
            found = [self._best_occurrence(calls, rank) for calls in threads]
            if all(map(len, found)):
                for calls, rows in zip(threads, found, strict=True):
                    pairs += [(call, row) for call, row in zip(calls, rows.tolist(), strict=True) if row != NO_ROW]
        recorded = labels.at(self._events["shapes"], np.array([row for _, row in pairs], dtype=np.int64))
        agreements = [
            shape_text(call.arguments[0][0].tensor.shape) == first
            for (call, _), shapes in zip(pairs, recorded, strict=True)
            if (first := shapes.partition(";")[0]) and call.arguments and len(call.arguments[0]) == 1
        ]
        is_same_process = any(pid in lane.name.split() for lane in self._lanes.get(rank, []))
        rows_by_id = {call.id: row for call, row in pairs}
        return _Match(rank, rows_by_id, len(agreements), agreements.count(False), is_same_process)

    def _best_occurrence(self, calls: list[Call], rank: int) -> Ints:
        """Return a row for each call. Of several occurrences, take that in the same step, or the median in time."""
        wanted = "".join(self._letters[call.name] for call in calls)
        lanes = self._lanes.get(rank, [])
        found = [rows for lane in lanes for rows in _exact_occurrences(wanted, lane)]
        found = found or [rows for lane in lanes for rows in _close_occurrence(wanted, lane)]
        steps = self._events["step"].to_numpy()
        found = [rows for rows in found if steps[rows.max()] == calls[0].step] or found
        found.sort(key=lambda rows: int(self._time[rows[rows != NO_ROW]].sum()))
        return found[len(found) // 2] if found else np.empty(0, dtype=np.int64)


def _exact_occurrences(wanted: str, lane: _Lane) -> Iterator[Ints]:
    place = lane.text.find(wanted)
    while place >= 0:
        yield lane.rows[place : place + len(wanted)]
        place = lane.text.find(wanted, place + len(wanted))


def _close_occurrence(wanted: str, lane: _Lane) -> Iterator[Ints]:
    window = fuzz.partial_ratio_alignment(wanted, lane.text, score_cutoff=100 * _SAME_SEQUENCE)
    if window is None:
        return
    # The window is as long as `wanted`, so it lacks an end of the occurrence for each extra call inside.
    slack = int(len(wanted) * (1 - window.score / 100)) + 1
    start = max(window.dest_start - slack, 0)
    rows = np.full(len(wanted), NO_ROW)
    for block in LCSseq.opcodes(wanted, lane.text[start : window.dest_end + slack]).as_matching_blocks():
        rows[block.a : block.a + block.size] = lane.rows[start + block.b : start + block.b + block.size]
    if (rows != NO_ROW).mean() >= _SAME_SEQUENCE:
        yield rows
