"""The graphs that a recording captures: their launches in order, with what each one's operator recorded."""

from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd

from profwidgets.meaning.host_names import module_of
from profwidgets.meaning.roles import Role
from profwidgets.meaning.serving import captured_size
from profwidgets.model import labels, links, schema, steps
from profwidgets.model.arguments import Arguments, arguments_of
from profwidgets.model.arrays import Ints, pick, rows_by, run_of, run_starts
from profwidgets.model.recording import Recording


class Launch(NamedTuple):
    """The columns that its kernel would have had outside a graph."""

    op_type: str
    shapes: str
    dtypes: str
    arguments: str


class CapturedGraph(NamedTuple):
    """`kernels` are the names that its launches state, if any. It is replayed for up to `size` tokens, if known."""

    rank: int
    size: int | None
    kernels: tuple[str, ...]
    launches: tuple[Launch, ...]


def captured_graphs(recording: Recording) -> tuple[CapturedGraph, ...]:
    events = recording.events
    edges = np.flatnonzero(schema.has_role(events, Role.CAPTURE_BEGIN, Role.CAPTURE_END))
    if not len(edges):
        return ()
    parent, rank = events["parent"].to_numpy(), events["rank"].to_numpy()
    rows = np.flatnonzero(links.outermost(parent, schema.has_role(events, Role.LAUNCH)))
    opener = pick(edges, run_of(edges, rows))
    inside = pick(schema.has_role(events, Role.CAPTURE_BEGIN), opener, False) & (rank[opener] == rank[rows])
    rows, opener = rows[inside], opener[inside]
    if not len(rows):
        return ()
    sized = links.nearest(parent, labels.matches(events["name"], captured_size), opener)
    launches, kernels = _launches(events, rows), arguments_of(events, rows)["kernel"].to_numpy()
    return tuple(
        CapturedGraph(
            int(rank[rows[own[0]]]),
            captured_size(str(labels.at(events["name"], sized[own[:1]])[0])),
            tuple(kernels[own]) if all(kernels[own]) else (),
            tuple(launches[place] for place in own),
        )
        for own in rows_by(opener)
    )


def names_capture(path: Path) -> bool:
    """A hint, as servers name these files or their folder."""
    return "capture" in f"{path.parent.name}/{path.name}".lower()


def is_only_capture(recording: Recording, graphs: tuple[CapturedGraph, ...]) -> bool:
    """Tell a recording of the capture alone, which is no step of the run, from a run that captures as it goes."""
    events = recording.events
    if not graphs or steps.is_iteration(events).any() or schema.has_role(events, Role.GRAPH_LAUNCH).any():
        return False
    is_announced = any(graph.size for graph in graphs)
    return is_announced or sum(len(graph.launches) for graph in graphs) > schema.is_device_work(events).sum()


def _launches(events: pd.DataFrame, rows: Ints) -> list[Launch]:
    operators = links.nearest(events["parent"].to_numpy(), labels.among(events["kind"], "operator"), rows)
    columns = [labels.at(events[column], operators).tolist() for column in ("name", "shapes", "dtypes")]
    return list(map(Launch._make, zip(*columns, launch_arguments(events, rows, operators), strict=True)))


def launch_arguments(events: pd.DataFrame, rows: Ints, operators: Ints) -> list[str]:
    """Return the `arguments` that a replay of the launches in `rows` should have: their `operators`', and places."""
    continues = (operators >= 0) & ~run_starts(operators)
    recorded, found = labels.at(events["arguments"], operators).tolist(), []
    for given, scope, is_later in zip(recorded, _scopes(events, rows), continues.tolist(), strict=True):
        arguments = msgspec.json.decode(str(given) or "{}", type=Arguments)
        arguments.scope, arguments.continues_call = scope or None, is_later or None
        found.append(arguments.text())
    return found


def _scopes(events: pd.DataFrame, rows: Ints) -> list[str]:
    """Return the modules around each of `rows`, from the outermost, with `/` between them."""
    parent, is_module = events["parent"].to_numpy(), schema.has_role(events, Role.MODULE)
    scopes = [""] * len(rows)
    while ((rows := links.nearest(parent, is_module, pick(parent, rows))) >= 0).any():
        names = labels.relabel(labels.at(events["name"], rows), lambda frame: module_of(frame)[0]).tolist()
        scopes = [f"{name}/{scope}".strip("/") for name, scope in zip(names, scopes, strict=True)]
    return scopes
