"""What the host was doing at a given time, named at a level that a person can act on."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from profwidgets.meaning.host_names import without_line_number
from profwidgets.meaning.roles import Role
from profwidgets.model import labels, links, schema, steps
from profwidgets.model.arrays import Ints, Mask, pick
from profwidgets.model.intervals import Intervals

DATA_LOADING = "DataLoader"
GARBAGE_COLLECTION = "garbage collection"
BETWEEN_OPERATORS = "Python between operators"
NOT_RECORDED = "host not recorded"

_LONG_CALL_NS = 1_000_000  # shorter Python calls are the ordinary work between two operators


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
    parent, op_type, starts = events["parent"].to_numpy(), events["op_type"], schema.starts(events)
    driving = driving_lanes(events)
    operators, calls, ranges, frames = (
        driving & labels.among(events["kind"], kind) for kind in ("operator", "runtime", "annotation", "python")
    )
    ranges &= ~steps.is_mark(events)
    layers: list[tuple[Mask, Callable[[str], str]]] = [
        (schema.has_role(events, Role.GARBAGE_COLLECTION), lambda _: GARBAGE_COLLECTION),
        (driving & schema.has_role(events, Role.LOADER), lambda _: DATA_LOADING),
        (calls & schema.has_role(events, Role.SYNC, Role.SYNCHRONOUS_COPY), "synchronisation: {}".format),
        (calls & schema.has_role(events, Role.ALLOCATION), "allocation: {}".format),
        (ranges & schema.has_role(events, Role.OPTIMIZER), str),
        (links.outermost(parent, operators), str),
        (links.outermost(parent, calls), str),
        (_long_plain_calls(events, frames, operators | calls), lambda name: f"Python: {without_line_number(name)}"),
        (ranges, "Python in {}".format),
    ]
    for mask, rename in layers:
        rows = np.flatnonzero(mask)
        rows = rows[np.argsort(starts[rows], kind="stable")]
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
