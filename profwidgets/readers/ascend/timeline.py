"""Ascend's timelines: `trace_view.json` and `msprof_*.json`."""

import re
from bisect import bisect_right
from typing import Any

import numpy as np
import pandas as pd

from profwidgets.meaning.collectives import group_digits
from profwidgets.meaning.copies import copy_direction
from profwidgets.meaning.host_names import STEP_MARK, is_range, mark_type
from profwidgets.meaning.platforms import ASCEND
from profwidgets.model import labels, links, schema
from profwidgets.model.arrays import NO_ROW, Ints, Mask, pick
from profwidgets.model.errors import Problem
from profwidgets.model.profile import CUT_SHORT
from profwidgets.model.recording import Setup
from profwidgets.readers.ascend import task_names
from profwidgets.readers.ascend.kernel_table import TENSOR_COLUMNS
from profwidgets.readers.assemble import Reading
from profwidgets.readers.chrome.arguments import argument_text
from profwidgets.readers.chrome.decode import Signature
from profwidgets.readers.chrome.trace import Meaning, Trace
from profwidgets.readers.values import size_of, whole_number

_HARDWARE = "Ascend Hardware"
_COMMUNICATION = ("HCCL", "Communication")
_HOST_KINDS = {"cpu_op": "operator", "python_function": "python", "enqueue": "runtime", "dequeue": "runtime"}
_GROUP_THREAD = re.compile(r"(?:Group (.*) )?Communication(?: Kernel)?")
_ROUNDING_NS = 2
_TABLE_COLUMNS = ("kind", "op_type", "core", *TENSOR_COLUMNS)


def is_ascend(trace: Trace) -> bool:
    hints = (s.task_type or s.cat in ("enqueue", "async_npu") for s in trace.signatures)
    return _HARDWARE in trace.names("process_name").values() or any(hints)


def read_timeline(trace: Trace, kernel_table: Reading | None) -> Reading:
    interpreter = _Interpreter(trace)
    events, rows = trace.events(interpreter.meaning)
    kept = np.flatnonzero(~_repeats_plane_task(events))
    events, rows = schema.take(events, kept), rows[kept]
    events["core"] = trace.labels(rows, lambda s: s.task_type if s.task_type in task_names.KERNEL_TASKS else "")
    starts, on_device = schema.starts(events), labels.among(events["side"], "device")
    connection, sequence = trace.column("connection", rows), trace.column("sequence", rows)
    is_dequeue = trace.rows_where(lambda s: s.cat == "dequeue")[rows]
    cann_call = links.match(connection, starts, sources=~on_device, targets=on_device)
    events["parent"] = _collectives_of_tasks(events, connection, trace.labels(rows, interpreter.group_lane))
    events["launcher"] = links.either(_flow_launchers(trace, events, rows), cann_call)
    events["origin"] = links.either(
        cann_call,
        links.match(trace.column("queue_id", rows), starts, sources=~is_dequeue, targets=is_dequeue),
        links.forward_operators(sequence, starts, is_backward=trace.rows_where(lambda s: s.forward_thread)[rows]),
    )
    problems = trace.problems
    if kernel_table is not None:
        events = _with_table(events, kernel_table, trace.file, problems)
    return Reading(
        events,
        setup=Setup(platform=ASCEND.name),
        call_order=-rows,  # an event is written when it ends, so after those inside it
        doubtful=sequence < 0,
        problems=problems,
        flaw=CUT_SHORT if trace.is_cut_short else "",
    )


class _Interpreter:
    def __init__(self, trace: Trace) -> None:
        self.processes = {pid: name for (pid, _), name in trace.names("process_name").items()}
        self.threads = trace.names("thread_name")
        self.groups = {
            (str(pid), whole_number(tid) or 0): found[1] or ""
            for (pid, tid), name in self.threads.items()
            if self.processes.get(pid) in _COMMUNICATION and (found := _GROUP_THREAD.fullmatch(name))
        }
        self.group_threads = sorted(self.groups)

    def meaning(self, s: Signature) -> Meaning | None:
        process = self.processes.get(s.pid, "")
        if process == _HARDWARE or s.task_type:
            return self._hardware_task(s)
        if process in _COMMUNICATION or (not process and s.name.startswith("hcom_")):
            return self._communication(s)
        if process == "Overlap Analysis":
            return None
        kind = _HOST_KINDS.get(s.cat) or _process_kind(process, s)
        if kind == "operator" and is_range(s.name):
            kind = "annotation"
        op_type, shapes, dtypes = mark_type(s.name), argument_text(s.dims), argument_text(s.types)
        return Meaning("host", f"thread {s.tid}", kind, s.name, op_type, shapes, dtypes)

    def _hardware_task(self, s: Signature) -> Meaning | None:
        if s.cat == "Iteration Time":
            return Meaning("device", "steps", "annotation", s.name, STEP_MARK)
        if self.threads.get((s.pid, s.tid), "").startswith("Step Trace"):
            return None
        lane = f"stream {s.tid}"
        if s.task_type in task_names.KERNEL_TASKS:
            is_repeat = s.name.startswith("hcom_")  # the group's thread has the same collective
            return None if is_repeat else Meaning("device", lane, "kernel", s.name, task_names.kernel_type(s.name))
        if s.task_type in task_names.HARDWARE_COMM_TASKS:
            return Meaning("device", lane, "comm_task", s.name, task_names.HARDWARE_COMM_TASKS[s.task_type])
        if s.name.startswith(("MEMCPY", "MEMSET")):
            direction = copy_direction(str(s.direction_on_npu or ""))
            return Meaning("device", lane, "copy", s.name, direction, bytes=whole_number(s.copied_on_npu))
        return Meaning("device", lane, "other", s.name)

    def _communication(self, s: Signature) -> Meaning:
        lane, thread = self.group_lane(s), self.threads.get((s.pid, s.tid), "")
        if thread.startswith("Plane"):
            return Meaning(
                "device", f"{lane} {thread.lower()}", "comm_task", s.name, bytes=whole_number(s.copied_by_task)
            )
        group = self.groups.get((str(s.pid), whole_number(s.tid) or 0), "")
        # A bare number is only this rank's count of its groups.
        group = group_digits(s.name) if group.isdecimal() or not group else group
        op_type, size = task_names.call_type(s.name), size_of(s.elements, s.data_type)
        return Meaning("device", lane, "collective", s.name, op_type, group=group, bytes=size)

    def group_lane(self, s: Signature) -> str:
        """A group's planes are the threads that follow its own."""
        if not self.groups:
            return "group"
        place = max(bisect_right(self.group_threads, (str(s.pid), whole_number(s.tid) or 0)) - 1, 0)
        return f"group {self.groups[self.group_threads[place]]}".strip()


def _process_kind(process: str, s: Signature) -> str:
    if process in ("CANN", "AscendCL", "GE", "Runtime", "OS Runtime API") or "@" in s.name:
        return "runtime"
    if "GC" in (s.cat, s.name) or process == "Python GC":
        return "python"
    if process == "MindSpore":
        return "operator"
    is_mark = re.search("mstx|msprof_?tx", f"{process} {s.cat}", re.IGNORECASE) or process.lower().startswith("python")
    return "annotation" if is_mark else "other"


def _is_plane_task(events: pd.DataFrame) -> Mask:
    return labels.among(events["kind"], "comm_task") & labels.matches(events["lane"], re.compile("group").match)


def _repeats_plane_task(events: pd.DataFrame) -> Mask:
    """From level 1 on, each task of a collective stands both in a plane and on a hardware stream."""
    planes, starts = _is_plane_task(events), schema.starts(events)
    others = labels.among(events["side"], "device") & labels.among(events["kind"], "comm_task", "copy", "other")
    twin = links.match(starts, events["duration_ns"].to_numpy(), sources=planes, targets=others & ~planes)
    ends = schema.ends(events)
    repeats: Mask = (twin >= 0) & (np.abs(ends[twin] - ends) <= _ROUNDING_NS)
    return repeats


def _collectives_of_tasks(events: pd.DataFrame, connection: Ints, group_lane: pd.Categorical) -> Ints:
    collectives, tasks = labels.among(events["kind"], "collective"), labels.among(events["kind"], "comm_task")
    starts, ends = schema.starts(events), schema.ends(events)
    middles = np.where(tasks, (starts + ends) // 2, starts)
    parent = links.either(
        links.match(connection, middles, sources=collectives, targets=tasks),
        links.match(group_lane.codes, middles, sources=collectives, targets=_is_plane_task(events)),
    )
    is_inside = (middles >= starts[parent] - _ROUNDING_NS) & (middles <= ends[parent] + _ROUNDING_NS)
    return np.where(is_inside, parent, NO_ROW)


def _flow_launchers(trace: Trace, events: pd.DataFrame, rows: Ints) -> Ints:
    """Follow `async_npu` flows, whose ends have exactly the thread and start of an operator and of its task."""
    threads = trace.labels(np.arange(len(trace.columns["code"])), lambda s: f"{s.pid} {s.tid}").codes
    starts = schema.starts(events)
    flows: dict[str, Any] = {}
    for phase, wanted in (
        ("s", labels.among(events["kind"], "operator")),
        ("f", labels.among(events["side"], "device")),
    ):
        ends = np.flatnonzero(trace.rows_where(lambda s: s.ph == phase and s.cat == "async_npu"))  # noqa: B023
        spans, times = np.flatnonzero(wanted), trace.column("start_ns", ends)
        place = links.look_up(threads[ends], times, known_ids=threads[rows[spans]], known_times=starts[spans])
        row = pick(spans, place)
        found = pd.DataFrame(
            {"id": trace.column("flow", ends), "row": np.where(pick(starts, row) == times, row, NO_ROW)}
        )
        # The id is the task's start, which two streams can share.
        flows[phase] = found.assign(turn=found.groupby("id").cumcount())
    pairs = flows["s"].merge(flows["f"], on=["id", "turn"], suffixes=("_host", "_device"))
    pairs = pairs[pairs["row_device"] >= 0]
    launcher = np.full(len(events), NO_ROW, dtype=np.int32)
    launcher[pairs["row_device"]] = pairs["row_host"]
    return launcher


def _with_table(events: pd.DataFrame, kernel_table: Reading, file: str, problems: list[Problem]) -> pd.DataFrame:
    """Add the table's types and shapes. Its times are taken too, so that sums equal those of the vendor's tables."""
    table = kernel_table.events
    tasks = np.flatnonzero(labels.among(events["side"], "device") & ~labels.among(events["kind"], "comm_task"))
    name_codes = labels.join([table["name"], labels.at(events["name"], tasks)]).codes
    known_times = schema.starts(events)[tasks]
    place = links.look_up(
        name_codes[: len(table)],
        schema.starts(table) + _ROUNDING_NS,
        known_ids=name_codes[len(table) :],
        known_times=known_times,
    )
    joined = np.flatnonzero((place >= 0) & (np.abs(pick(known_times, place) - schema.starts(table)) <= _ROUNDING_NS))
    rows = tasks[place[joined]]
    changed: dict[str, Any] = {
        column: labels.overlay(events[column], rows, labels.at(table[column], joined)) for column in _TABLE_COLUMNS
    }
    agrees = np.abs(table["duration_ns"].to_numpy()[joined] - events["duration_ns"].to_numpy()[rows]) <= _ROUNDING_NS
    for column in ("start_ns", "duration_ns"):
        changed[column] = events[column].to_numpy().copy()
        changed[column][rows[agrees]] = table[column].to_numpy()[joined[agrees]]
    problems += [problem for problem in kernel_table.problems if not kernel_table.flaw]
    if unmatched := len(table) - len(joined):
        what = "a row of the kernel table matches no event here by name and start, so its type and shapes are not used"
        problems.append(Problem(file, what, unmatched))
    return events.assign(**changed)
