"""What counts as a call in each timing table, and what is measured on it."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from profwidgets.analysis.comparison.compared_run import SHAPE_COLUMNS, ComparedRun
from profwidgets.analysis.host_activity import activities
from profwidgets.meaning.host_names import module_of
from profwidgets.meaning.roles import Role
from profwidgets.model import labels, links, schema
from profwidgets.model.arrays import (
    LONG_AGO,
    NO_ROW,
    Ints,
    Mask,
    blocks,
    combined_codes,
    example_rows,
    pick,
    run_starts,
)
from profwidgets.model.intervals import Intervals

MODULE_SEPARATOR = " › "


def kernels(run: ComparedRun) -> pd.DataFrame:
    return run.calls(run.is_kind("kernel"))


def copies(run: ComparedRun) -> pd.DataFrame:
    return run.calls(run.is_kind("copy"))


def host(run: ComparedRun) -> pd.DataFrame:
    """The host events that idle time can be put down to, under the name of that cause."""
    # Reversed, so that the name which explains most is written last.
    layers = [
        (found + rows.start, names)
        for _, rows in run.profile.rank_rows()
        for found, names in activities(schema.section(run.events, rows))
    ][::-1]
    places, names = zip(*layers, strict=True)
    cause = labels.overlay(labels.constant("", len(run.events)), np.concatenate(places), labels.join(names))
    calls = run.calls(~labels.among(cause, ""))
    return calls.assign(op_type=labels.at(cause, calls["row"].to_numpy()))


def runtime(run: ComparedRun) -> pd.DataFrame:
    return run.calls(run.is_kind("runtime") & ~schema.has_role(run.events, Role.TASK_QUEUE))


def communication(run: ComparedRun) -> pd.DataFrame:
    """Collectives, and their tasks under the collective's type. A collective's shape is its size."""
    events = run.events
    parent = events["parent"].to_numpy()
    is_task = run.is_kind("comm_task") & (parent >= 0)
    calls = run.calls(run.is_kind("collective") | is_task)
    rows = calls["row"].to_numpy()
    owners = np.where(is_task[rows], parent[rows], rows)
    sizes, distinct = pd.factorize(events["bytes"].array.take(owners))
    return calls.assign(
        op_type=labels.at(events["op_type"], owners),
        task=labels.at(events["op_type"], np.where(is_task[rows], rows, -1)),
        shapes=labels.from_codes(sizes, [f"{size:,} bytes" for size in distinct.tolist()]),
        dtypes=labels.constant("", len(rows)),
    )


def operators(run: ComparedRun) -> pd.DataFrame:
    """Self time leaves out the operators and runtime calls within, whatever annotations lie between."""
    is_operator, parent = run.is_kind("operator"), run.events["parent"].to_numpy()
    calls = run.calls(is_operator)
    rows = calls["row"].to_numpy()
    own = _self_times(run.events, is_operator | run.is_kind("runtime"))[rows]
    columns = {"self_ns": np.maximum(own, 0, out=own), "device_ns": links.subtree_sums(parent, *run.launches)[rows]}
    return calls.assign(**{name: pd.Series(values, copy=False) for name, values in columns.items()})


def _self_times(events: pd.DataFrame, counted: Mask) -> Ints:
    """Return each event's duration less that of the `counted` events directly within it."""
    parent, times = events["parent"].to_numpy(), events["duration_ns"].to_numpy().copy()
    reached = np.full(len(events), NO_ROW, dtype=np.int32)
    for block in blocks(len(events)):
        children = block.start + np.flatnonzero(counted[block])
        owners = links.nearest(parent, counted, parent[children])
        order = np.argsort(owners, kind="stable")[np.count_nonzero(owners < 0) :]
        children, owners = children[order], owners[order]
        # Children from two clocks can overlap, so each counts from where the one before it ended.
        before = np.where(run_starts(owners), reached[owners], np.roll(children, 1))
        spans, free = Intervals.of(events, children), np.where(before >= 0, Intervals.of(events, before).ends, LONG_AGO)
        np.subtract.at(times, owners, np.maximum(spans.ends - np.maximum(spans.starts, free), 0))
        reached[owners] = children
    return times


def modules(run: ComparedRun, *, on_device: bool) -> pd.DataFrame:
    """A call of a module, lasting as long as its forward and backward work on the device, or else on the host."""
    events = run.events
    parent, durations = events["parent"].to_numpy(), events["duration_ns"].to_numpy()
    is_module = schema.has_role(events, Role.MODULE)
    calls = run.calls(is_module)
    if calls.empty:
        return calls.assign(module=calls["name"], forward_ns=0, backward_ns=0)
    rows, is_operator, origin = calls["row"].to_numpy(), run.is_kind("operator"), events["origin"].to_numpy()
    cost = links.subtree_sums(parent, *run.launches) if on_device else durations
    # The engine's wrapper around a node also adds up gradients, so the outermost operator is what is credited.
    nodes = np.flatnonzero(links.outermost(parent, is_operator & (origin >= 0)))
    is_wrapper = schema.has_role(events, Role.BACKWARD_WRAPPER)
    whole = np.where(pick(is_wrapper, parent[nodes], False) & ~is_wrapper[nodes], parent[nodes], nodes)
    backward = links.subtree_sums(parent, origin[nodes], cost[whole])[rows]
    frames = np.flatnonzero(is_module)
    callers = np.searchsorted(frames, owner := links.nearest(parent, is_module, parent[frames]))
    paths = _module_paths(labels.at(events["name"], frames), np.where(owner >= 0, callers, -1), run.name_map)
    return calls.assign(
        module=labels.at(paths, np.searchsorted(frames, rows)),
        forward_ns=cost[rows],
        backward_ns=backward,
        duration_ns=cost[rows] + backward,
        **dict.fromkeys(SHAPE_COLUMNS, labels.constant("", len(rows))),
    )


def _module_paths(names: pd.Categorical, callers: Ints, name_map: Mapping[str, str]) -> pd.Categorical:
    """Number a module among its siblings of one class: PyTorch's own counter shifts when any layer is added."""
    name_codes, texts = labels.split(names)
    path_of = np.full(len(callers), -1)
    paths: list[str] = []
    level = np.flatnonzero(callers < 0)
    while len(level):
        above = pick(path_of, callers[level])
        codes, size = combined_codes(above + 1, name_codes[level])
        siblings = defaultdict(list)
        for code, example in enumerate(example_rows(codes, size)):
            kind, number = module_of(texts[name_codes[level[example]]])
            siblings[above[example], name_map.get(kind, kind)].append((number, code))
        path_of[level] = codes + len(paths)
        new_paths = {
            code: _path(paths[caller] if caller >= 0 else "", kind, place)
            for (caller, kind), members in siblings.items()
            for place, (_, code) in enumerate(sorted(members))
        }
        paths += [new_paths[code] for code in range(size)]
        level = np.flatnonzero((path_of < 0) & (path_of[callers] >= 0))
    return labels.from_codes(path_of, paths)


def _path(above: str, kind: str, place: int) -> str:
    own = f"{kind} #{place + 1}" if place else kind
    return above + MODULE_SEPARATOR + own if above else own
