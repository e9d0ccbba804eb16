"""What the host was doing at a given time, named at a level that a person can act on."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from profwidgets.model import labels, links, steps
from profwidgets.model.arrays import Ints, Mask, pick
from profwidgets.model.intervals import Intervals

DATA_LOADING = "DataLoader"
GARBAGE_COLLECTION = "garbage collection"
BETWEEN_OPERATORS = "Python between operators"
NOT_RECORDED = "host not recorded"

_GARBAGE = re.compile(r"(Python )?GC|<built-in (function|method) collect\b.*")
LOADER_PATTERN = r"enumerate\(Data(Loader|Pipe)\)|dataloader\.py\(\d+\): __next__"
_SYNCHRONISATION = re.compile(r"Synchronize|^(cuda|hip)Memcpy(WithStream|[DH]to[DH])?$")
_ALLOCATION = re.compile(
    r"^(cuda|hip|cu|(AscendCL@)?aclrt)(Malloc|Free|MemCreate|MemMap|MemAlloc|Host(Alloc|Malloc|Free))"
)
_LINE_NUMBER = re.compile(r"\(\d+\)")
_LONG_CALL_NS = 1_000_000


def driving_lanes(events: pd.DataFrame) -> Mask:
    """Mark the host events of the threads that hold step marks or launch work, as opposed to background threads."""
    lanes, lane_names = labels.split(events["lane"])
    on_host = labels.among(events["side"], "host")
    backward = (events["origin"].to_numpy() >= 0) & on_host
    drives = np.zeros(len(lane_names), dtype=bool)
    for rows in (steps.is_mark(events), backward):
        drives[lanes[rows]] = True
    launcher = events["launcher"].to_numpy()
    drives[lanes[launcher[launcher >= 0]]] = True
    driving: Mask = on_host & drives[lanes]
    return driving if driving.any() else on_host


def activities(events: pd.DataFrame) -> Iterator[tuple[Ints, pd.Categorical]]:
    """Yield one rank's kinds of activity as rows and names, each sorted by start; an earlier kind explains more."""
    parent, op_type = events["parent"].to_numpy(), events["op_type"]
    driving = driving_lanes(events)
    operators, calls, ranges, frames = (
        driving & labels.among(events["kind"], kind) for kind in ("operator", "runtime", "annotation", "python")
    )
    ranges &= ~steps.is_mark(events)
    layers: list[tuple[Mask, Callable[[str], str]]] = [
        (
            labels.among(events["side"], "host") & labels.matches(op_type, _GARBAGE.fullmatch),
            lambda _: GARBAGE_COLLECTION,
        ),
        (driving & labels.matches(op_type, re.compile(LOADER_PATTERN).search), lambda _: DATA_LOADING),
        (calls & labels.matches(op_type, _SYNCHRONISATION.search), "synchronisation: {}".format),
        (calls & labels.matches(op_type, _ALLOCATION.match), "allocation: {}".format),
        (ranges & labels.matches(op_type, re.compile(r"Optimizer\.").match), str),
        (links.outermost(parent, operators), str),
        (links.outermost(parent, calls), str),
        (_long_plain_calls(events, frames, operators | calls), lambda name: f"Python: {_LINE_NUMBER.sub('', name)}"),
        (ranges, "Python in {}".format),
    ]
    for mask, rename in layers:
        rows = np.flatnonzero(mask)
        rows = rows[np.argsort(events["start_ns"].to_numpy()[rows], kind="stable")]
        yield rows, labels.relabel(labels.at(op_type, rows), rename)


def _long_plain_calls(events: pd.DataFrame, frames: Mask, work: Mask) -> Mask:
    """Mark the outermost long Python calls that hold no operator: a sleep, a log line, a tokeniser."""
    long = frames & (events["duration_ns"].to_numpy() >= _LONG_CALL_NS)
    if not long.any():
        return long
    parent = events["parent"].to_numpy()
    rows = np.flatnonzero(work)
    return links.outermost(parent, long & (links.subtree_sums(parent, rows, np.ones(len(rows), np.int32)) == 0))


def name_moments(layers: list[tuple[Intervals, pd.Categorical]], times: Ints, *, otherwise: str) -> pd.Categorical:
    """Return the name of the first layer's activity that is under way at each time."""
    found = np.full(len(times), -1)
    first_code = 0
    for spans, _ in layers:
        pending = np.flatnonzero(found < 0)
        found[pending] = pick(np.arange(len(spans)) + first_code, spans.innermost_at(times[pending]))
        first_code += len(spans)
    return labels.at(
        labels.join([*(names for _, names in layers), labels.constant(otherwise, 1)]),
        np.where(found < 0, first_code, found),
    )
