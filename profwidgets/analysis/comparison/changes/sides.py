"""Each run's calls, told only by what both runs recorded."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from profwidgets.analysis import call_tree
from profwidgets.analysis.comparison.compared_run import ComparedRun
from profwidgets.analysis.ledger import FORWARD, OWN_CODE, Ledger
from profwidgets.analysis.places import RANGE, Place, Places
from profwidgets.meaning.kernel_names import kernel_identity
from profwidgets.model import labels, schema
from profwidgets.model.arguments import arguments_of
from profwidgets.model.collector import collector_paused

Trail = tuple[Place, ...]
Names = tuple[str, ...]


class Part(NamedTuple):
    """An operator or a kernel within a call."""

    name: str
    dtypes: str
    family: str
    is_kernel: bool
    time_ns: float


@dataclass(frozen=True)
class Evidence:
    """What both runs recorded, and whether they ran on the same hardware."""

    operators: bool
    ranges: bool
    frames: bool
    shapes: bool
    device: bool
    same_hardware: bool
    is_predicted: bool


@dataclass(eq=False, slots=True)
class Call:
    """A row of a ledger. `key` is its path without the places that only this run has; times are per step and rank."""

    side: Side
    row: int
    trail: Trail
    names: Names
    numbers: tuple[int, ...]
    key: Names
    stage: str
    kind: str
    name: str
    shapes: str
    dtypes: str
    inside: int
    kernels: int
    example: int
    calls: float
    busy_ns: float
    idle_ns: float
    host_ns: float
    device_ns: float
    waits: bool
    loads: bool
    updates: bool
    compiled: bool
    replayed: bool

    @property
    def time_ns(self) -> float:
        return self.busy_ns + self.idle_ns

    @property
    def is_own_code(self) -> bool:
        return self.name == OWN_CODE

    @property
    def parts(self) -> list[Part]:
        return self.side.parts.get(self.row, [])

    @property
    def argument_text(self) -> str:
        return str(self.side.argument_texts[self.row])

    def argument(self, field: str) -> Any:
        """Return a field of `Arguments` of the last of these calls."""
        return arguments_of(self.side.run.events, np.array([self.example]))[field].iloc[0]


class Side:
    def __init__(self, run: ComparedRun, evidence: Evidence) -> None:
        self.run, self.evidence = run, evidence
        self.ledger = Ledger.of(run.profile, by_operators=evidence.operators)
        self.shown = [None, *map(self._as_shown, self.ledger.places.all[1:])]
        self.calls = self._calls()

    def _as_shown(self, place: Place) -> Place | None:
        if not (self.evidence.frames or (self.evidence.ranges and place.kind == RANGE)):
            return None
        source = place.source if self.evidence.frames else ""
        return place._replace(name=self.run.name_map.get(place.name, place.name), source=source)

    def _paths(self) -> list[tuple[Trail, Names, tuple[int, ...]]]:
        """Return for each place those that are shown on the way to it, their names and their numbers."""
        paths: list[tuple[Trail, Names, tuple[int, ...]]] = [((), (), ())]
        for place, own in zip(self.ledger.places.all[1:], self.shown[1:], strict=True):
            trail, names, numbers = above = paths[place.above]
            paths.append(((*trail, own), (*names, own.name), (*numbers, own.number)) if own else above)
        return paths

    def _calls(self) -> list[Call]:
        ledger, evidence = self.ledger, self.evidence
        rows = ledger.rows.assign(busy_ns=ledger.busy @ ledger.weights, idle_ns=ledger.idle @ ledger.weights)
        # A frame that began before the first step has no call in any.
        rows.loc[(rows["name"] == OWN_CODE) & (rows["calls"] == 0) & (rows["host_ns"] > 0), "calls"] = 1.0
        rows = rows[rows["calls"] > 0].sort_values("example")
        types = np.asarray(labels.at(self.run.events["op_type"], rows["example"].to_numpy()), dtype=object)
        own_names = [self.run.name_map.get(name, name) for name in rows["name"]]
        is_work = rows["kind"].isin(schema.WORK_KINDS) & ~rows["replayed"]
        rows["name"] = np.where(is_work, types, np.array(own_names, dtype=object))
        if not evidence.same_hardware:  # each vendor has its own name for it
            rows.loc[rows["kind"] == "runtime", "name"] = "synchronisation"
        if not evidence.shapes:
            rows.loc[rows["kind"] != "collective", ["shapes", "dtypes"]] = ""
        if not evidence.same_hardware:
            rows["inside"] = 0
        paths = self._paths()
        fields = {name: rows[name].tolist() for name in Call.__slots__ if name in rows}
        calls = []
        for row, place, *values in zip(rows.index, rows["place"], *fields.values(), strict=True):
            trail, names, numbers = paths[place]
            calls.append(Call(self, row, trail, names, numbers, names, **dict(zip(fields, values, strict=True))))
        return calls

    @property
    def in_tree(self) -> call_tree.Run:
        names = self.ledger.rows["name"].tolist()
        for call in self.calls:
            names[call.row] = call.name
        return call_tree.Run(self.ledger, self.shown, names)

    @cached_property
    def place_names(self) -> set[str]:
        return {name for names in {call.names for call in self.calls} for name in names}

    def share_names(self, other: Side) -> None:
        """Leave out of every key the places that `other` lacks, so that a rename or a new wrapper hides nothing."""
        self.shared = self.place_names & other.place_names
        keys = {names: self.key_of(names) for names in {call.names for call in self.calls}}
        for call in self.calls:
            call.key = keys[call.names]

    def key_of(self, names: Names) -> Names:
        return tuple(name for name in names if name in self.shared)

    @cached_property
    def visits(self) -> dict[Names, float]:
        """How often a step enters each place that both runs name, by key."""
        found: dict[Names, float] = defaultdict(float)
        for call in self._entries:
            found[call.key] += call.calls
        on_the_way: dict[Names, float] = {}
        for key in {call.key for call in self.calls}:
            while key not in on_the_way:
                on_the_way[key], key = 1.0, key[:-1]
        return on_the_way | found

    @cached_property
    def copies(self) -> Counter[Names]:
        """How many modules of their own stand behind each key."""
        return Counter(key for key, _ in {(call.key, call.trail[-1]) for call in self._entries})

    @cached_property
    def siblings(self) -> Counter[tuple[int, str]]:
        """How many modules of a class each place holds."""
        return Counter((place.above, place.name) for place in set(self.shown) if place)

    @cached_property
    def _entries(self) -> list[Call]:
        places = self.ledger.rows["place"].tolist()
        return [
            call
            for call in self.calls
            if call.is_own_code and call.stage == FORWARD and call.trail and call.names[-1] in self.shared
            if call.trail[-1].above == self.ledger.places.all[places[call.row]].above
        ]

    @cached_property
    def argument_texts(self) -> Any:
        return np.asarray(labels.at(self.run.events["arguments"], self.ledger.rows["example"].to_numpy()), dtype=object)

    @cached_property
    def parts(self) -> dict[int, list[Part]]:
        table, events = self.ledger.parts, self.run.events
        rows, is_kernel = table["event"].to_numpy(), table["is_kernel"].to_numpy()
        types, dtypes, families = (labels.at(events[column], rows) for column in ("op_type", "dtypes", "family"))
        names = labels.overlay(
            types, is_kernel, labels.relabel(labels.at(events["name"], rows[is_kernel]), kernel_identity)
        )
        found = defaultdict(list)
        columns = (names, dtypes, families, table["is_kernel"], table["time_ns"])
        for row, *fields in zip(table["row"].tolist(), *(column.tolist() for column in columns), strict=True):
            found[row].append(Part(*fields))
        return found

    @cached_property
    def step_ns(self) -> float:
        return float((self.ledger.busy + self.ledger.idle).sum(axis=0) @ self.ledger.weights)


@collector_paused()
def sides_of(runs: Sequence[ComparedRun]) -> tuple[Side, Side]:
    events = [run.events for run in runs]
    is_operator = [labels.among(own["kind"], "operator") for own in events]
    operators = all(found.any() for found in is_operator)
    in_programs = any(run.profile.platform.launches_programs for run in runs)
    counted = is_operator if operators and not in_programs else [labels.among(own["kind"], "kernel") for own in events]
    evidence = Evidence(
        operators=operators,
        ranges=operators or all(len(Places.of(run.profile.recording).all) > 1 for run in runs),
        frames=all(labels.among(own["kind"], "python").any() for own in events),
        shapes=all((rows & ~labels.among(own["shapes"], "")).any() for own, rows in zip(events, counted, strict=True))
        and (operators or not runs[0].across_vendors),
        device=any(run.profile.recording.has_device_work for run in runs),
        is_predicted=any(run.profile.assumptions for run in runs),
        same_hardware=runs[0].hardware == runs[1].hardware,
    )
    base, candidate = (Side(run, evidence) for run in runs)
    base.share_names(candidate)
    candidate.share_names(base)
    return base, candidate
