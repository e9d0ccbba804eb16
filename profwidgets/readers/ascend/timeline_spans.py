"""What the processes and threads of an Ascend timeline say of a span."""

import re
from bisect import bisect_right
from collections import defaultdict
from typing import Any

from profwidgets.meaning import ascend_tasks
from profwidgets.meaning.collectives import group_digits
from profwidgets.meaning.copies import copy_direction
from profwidgets.meaning.host_names import STEP_MARK, is_range, mark_type
from profwidgets.model.arguments import Arguments
from profwidgets.readers.chrome.arguments import operator_arguments, shapes_and_dtypes
from profwidgets.readers.chrome.decode import Signature
from profwidgets.readers.chrome.trace import Meaning, Trace
from profwidgets.readers.values import rank_number, size_of, text, whole_number

HARDWARE, OVERLAP = "Ascend Hardware", "Overlap Analysis"
_SIZES, _DIRECTIONS = ("size(B)", "data size(Byte)", "size(Byte)"), ("operation", "memcpy direction")
ARGUMENTS = frozenset(["Task Type", "count", "data_type", "rank_size", "labels", *_SIZES, *_DIRECTIONS])

_COMMUNICATION = ("HCCL", "Communication")
_REPEATING = (OVERLAP, "Block Detail", "AI CPU", "Biu Perf", "Scope Layer")
"""Processes that only sum up or detail the tasks of the streams."""
_OTHER_UNITS = ("CCU", "DPU")
_RUNTIMES = ("CANN", "AscendCL", "GE", "Runtime", "OS Runtime API")
_HOST_KINDS = {"cpu_op": "operator", "python_function": "python", "enqueue": "runtime", "dequeue": "runtime"}
_GROUP_THREAD = re.compile(r"(?:Group (.*?) )?(?:Aicpu )?Communication(?: Kernel)?")


class Interpreter:
    def __init__(self, trace: Trace) -> None:
        self._processes = {pid: name for (pid, _), name in trace.names("process_name").items()}
        self._labels = {pid: label for (pid, _), label in trace.names("process_labels", "labels").items()}
        self._threads = trace.names("thread_name")
        self._groups = {
            (str(pid), whole_number(tid) or 0): found[1] or ""
            for (pid, tid), name in self._threads.items()
            if self._processes.get(pid) in _COMMUNICATION and (found := _GROUP_THREAD.fullmatch(name))
        }
        self._group_threads = sorted(self._groups)
        self._devices = self._number_devices()

    def process(self, s: Signature) -> str:
        return self._processes.get(s.pid, "")

    def device(self, s: Signature) -> int:
        return self._devices.get(s.pid, min(self._devices.values(), default=0))

    def _number_devices(self) -> dict[Any, int]:
        """Each device has a process of each name. If no label has its number, they are taken in order of pid."""
        hardware = [pid for pid, name in self._processes.items() if name == HARDWARE]
        stated = {
            pid: int(found[1]) for pid, label in self._labels.items() if (found := re.match(r"NPU\D*(\d+)", label))
        }
        if hardware and all(pid in stated for pid in hardware):
            return stated
        by_name = defaultdict(list)
        for pid in sorted(self._processes, key=lambda pid: whole_number(pid) or 0):
            by_name[self._processes[pid]].append(pid)
        return {
            pid: min(place, max(len(hardware) - 1, 0)) for pids in by_name.values() for place, pid in enumerate(pids)
        }

    def meaning(self, s: Signature) -> Meaning | None:
        process = self.process(s)
        if process in _REPEATING:
            return None
        if self.is_task(s):
            return self._hardware_task(s)
        if process in _COMMUNICATION or (not process and ascend_tasks.is_collective(s.name)):
            return self._communication(s)
        if process in _OTHER_UNITS or self._labels.get(s.pid, "").startswith("NPU"):
            return Meaning("device", f"{process} {s.tid}", "other", s.name)
        kind = _HOST_KINDS.get(s.cat) or _process_kind(process, s)
        if kind == "operator" and is_range(s.name):
            kind = "annotation"
        described = (mark_type(s.name), *shapes_and_dtypes(s.args))
        return Meaning("host", f"thread {s.tid}", kind, s.name, *described, arguments=operator_arguments(s.args).text())

    def is_task(self, s: Signature) -> bool:
        return self.process(s) == HARDWARE or (not self.process(s) and "Task Type" in s.args)

    def is_unknown_task(self, s: Signature) -> bool:
        return self.is_task(s) and s.cat != "Iteration Time" and not ascend_tasks.task_kind(task_type(s), s.name)

    def is_carrier(self, s: Signature) -> bool:
        by_type = self.is_task(s) and (
            task_type(s) in ascend_tasks.COLLECTIVE_CORES or ascend_tasks.is_collective(s.name)
        )
        return by_type or ascend_tasks.is_carrier(s.name)

    def is_unread(self, s: Signature) -> bool:
        """Tell the spans of a process that is new to us."""
        if s.ph != "X" or s.cat in _HOST_KINDS or self.is_task(s) or not (process := self.process(s)):
            return False
        return process not in (*_REPEATING, *_COMMUNICATION, *_OTHER_UNITS) and _process_kind(process, s) == "other"

    def _hardware_task(self, s: Signature) -> Meaning | None:
        if s.cat == "Iteration Time":
            return Meaning("device", "steps", "annotation", s.name, STEP_MARK)
        if self._threads.get((s.pid, s.tid), "").startswith("Step Trace"):
            return None
        lane, kind = f"stream {s.tid}", ascend_tasks.task_kind(task_type(s), s.name) or "other"
        if kind == "kernel":
            return Meaning("device", lane, kind, s.name, ascend_tasks.kernel_type(s.name), core=task_type(s))
        if kind == "copy":
            direction = copy_direction(text(_first(s, _DIRECTIONS)))
            return Meaning("device", lane, kind, s.name, direction, bytes=whole_number(_first(s, _SIZES)))
        return Meaning("device", lane, kind, s.name, ascend_tasks.HARDWARE_COMM_TASKS.get(task_type(s), ""))

    def _communication(self, s: Signature) -> Meaning:
        lane, thread = self.group_lane(s), self._threads.get((s.pid, s.tid), "")
        if thread.startswith("Plane"):
            size = whole_number(_first(s, _SIZES))
            return Meaning("device", f"{lane} {thread.lower()}", "comm_task", s.name, bytes=size)
        group = self._groups.get((str(s.pid), whole_number(s.tid) or 0), "")
        return Meaning(
            "device",
            lane,
            "comm_task" if ascend_tasks.is_carrier(s.name) else "collective",
            s.name,
            ascend_tasks.call_type(s.name),
            # A bare number is only this rank's count of its groups.
            group=group_digits(s.name) if group.isdecimal() or not group else group,
            bytes=size_of(s.args.get("count"), s.args.get("data_type")),
            arguments=Arguments(group_size=rank_number(s.args.get("rank_size"))).text(),
        )

    def group_lane(self, s: Signature) -> str:
        """A group's planes are the threads that follow its own."""
        if not self._groups:
            return "group"
        place = max(bisect_right(self._group_threads, (str(s.pid), whole_number(s.tid) or 0)) - 1, 0)
        return f"group {self._groups[self._group_threads[place]]}".strip()


def task_type(s: Signature) -> str:
    return text(s.args.get("Task Type"))


def _first(s: Signature, keys: tuple[str, ...]) -> Any:
    return next((s.args[key] for key in keys if key in s.args), None)


def _process_kind(process: str, s: Signature) -> str:
    if process in _RUNTIMES or "@" in s.name:
        return "runtime"
    if "GC" in (s.cat, s.name) or process == "Python GC":
        return "python"
    if process == "MindSpore":
        return "operator"
    is_mark = re.search("mstx|msprof_?tx", f"{process} {s.cat}", re.IGNORECASE) or process.lower().startswith("python")
    return "annotation" if is_mark else "other"
