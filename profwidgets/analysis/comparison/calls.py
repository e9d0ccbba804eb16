"""What counts as a call in each timing table, and what is measured on it."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from profwidgets.analysis.comparison.compared_run import SHAPE_COLUMNS, ComparedRun
from profwidgets.analysis.host_activity import activities
from profwidgets.analysis.places import SEPARATOR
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
    marked,
    pick,
    run_starts,
    sum_by,
)
from profwidgets.model.intervals import Intervals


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
    is_node = _backward_nodes(events)
    frames = np.flatnonzero(is_module)
    recomputed = frames[links.nearest(parent, is_node, frames) >= 0]
    twins = _forward_twins(events, recomputed, np.setdiff1d(frames, recomputed))
    recomputed, twins = recomputed[twins >= 0], twins[twins >= 0]
    is_module[recomputed] = False
    calls = run.calls(is_module)
    if calls.empty:
        return calls.assign(module=calls["name"], forward_ns=0, backward_ns=0)
    rows, frames = calls["row"].to_numpy(), np.flatnonzero(is_module)
    cost = links.subtree_sums(parent, *run.launches) if on_device else durations
    backward = _backward_costs(events, cost, is_node, recomputed, twins)[rows]
    callers = np.searchsorted(frames, owner := links.nearest(parent, is_module, parent[frames]))
    paths = _module_paths(labels.at(events["name"], frames), np.where(owner >= 0, callers, -1), run.name_map)
    return calls.assign(
        module=labels.at(paths, np.searchsorted(frames, rows)),
        forward_ns=cost[rows],
        backward_ns=backward,
        duration_ns=cost[rows] + backward,
        **dict.fromkeys(SHAPE_COLUMNS, labels.constant("", len(rows))),
    )


def _backward_nodes(events: pd.DataFrame) -> Mask:
    """The engine's wrapper around a node also adds up gradients, so it is what stands for the node."""
    parent, is_wrapper = events["parent"].to_numpy(), schema.has_role(events, Role.BACKWARD_WRAPPER)
    nodes = np.flatnonzero(labels.among(events["kind"], "operator") & (events["origin"].to_numpy() >= 0))
    is_wrapped = pick(is_wrapper, parent[nodes], False) & ~is_wrapper[nodes]
    return marked(np.where(is_wrapped, parent[nodes], nodes), len(events))


def _forward_twins(events: pd.DataFrame, recomputed: Ints, forward: Ints) -> Ints:
    """Return for each module call within the backward pass the last forward call of the same module, or -1."""
    names, starts = labels.split(events["name"])[0].astype(np.int64), schema.starts(events)
    ids = names * (int(events["rank"].max()) + 1) + events["rank"].to_numpy() if len(recomputed) else names
    return pick(
        forward, links.look_up(ids[recomputed], starts[recomputed], known_ids=ids[forward], known_times=starts[forward])
    )


def _backward_costs(events: pd.DataFrame, cost: Ints, is_node: Mask, recomputed: Ints, twins: Ints) -> Ints:
    """Return for each event the backward work of all forward work within it.

    Under checkpointing, a node holds the recomputed modules and even other nodes. Each gets only its own part.
    """
    parent, origin = events["parent"].to_numpy(), events["origin"].to_numpy().copy()
    linked = np.flatnonzero((origin >= 0) & labels.among(events["kind"], "operator"))
    origin[links.nearest(parent, is_node, linked)] = origin[linked]
    origin[recomputed] = twins
    is_recomputed = marked(recomputed, len(events))
    holders = np.flatnonzero(is_node | is_recomputed)
    outer = links.nearest(parent, is_node | is_recomputed, parent[holders])
    own = cost[holders] - sum_by(outer[outer >= 0], cost[holders[outer >= 0]], len(events))[holders]
    # A node of a recomputed operator belongs to the forward call of that operator's module.
    targets = origin[holders]
    targets = links.either(pick(origin, links.nearest(parent, is_recomputed, targets)), targets)
    return links.subtree_sums(parent, targets, own)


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
    return above + SEPARATOR + own if above else own
