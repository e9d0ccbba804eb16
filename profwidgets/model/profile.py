"""A loaded run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from profwidgets.model import labels, links, prose, schema
from profwidgets.model import steps as step_rules
from profwidgets.model.arrays import Ints, Mask
from profwidgets.model.display import Displayed
from profwidgets.model.errors import Problem, ProfileError

CUT_SHORT = "cut short"
UNTIMED = "start times rounded"


@dataclass(frozen=True)
class Group:
    """A process group: its role (`dp`, `tp`, `default_pg`…) and its members, where the file tells them."""

    role: str = ""
    ranks: tuple[int, ...] = ()


@dataclass(frozen=True)
class Setup:
    """What one rank ran on and how it was recorded. Empty where the file does not say."""

    device: str = ""
    world_size: int | None = None
    level: str = ""
    is_ascend: bool = False
    groups: Mapping[str, Group] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Profile(Displayed):
    """The events of one run. Get one from `load`.

    Public are `events`, `ranks`, `steps`, `problems`, `name` and `select`. The other members serve the
    analyses, and may change.

    Attributes:
        recording: Every event that was loaded, whatever is selected: a step's time also depends on the work
            of its neighbours. Rows are grouped by rank and file, and sorted by start within a file.
        windows: A row per selected rank and step: `rank`, `step`, `start_ns`, `end_ns`, and `flaw`, which
            is empty unless the step's times cannot be trusted.
        parts: A row per rank and file: `rank`, and the `first_row` and `stop_row` of its events in `recording`.
        tables: The side tables of `schema.SIDE_TABLES`.
        selected: The rows of `recording` that `events` holds; all of them if None.
        assumptions: Not empty if the times are predicted, not recorded: what the prediction rests on.
        code: The expression that gives this profile, where one is known.
    """

    recording: pd.DataFrame
    windows: pd.DataFrame
    parts: pd.DataFrame
    tables: Mapping[str, pd.DataFrame]
    setups: Mapping[int, Setup]
    problems: Sequence[Problem] = ()
    name: str = ""
    selected: Ints | None = None
    assumptions: tuple[str, ...] = ()
    code: str = ""

    @cached_property
    def events(self) -> pd.DataFrame:
        """A row per event; docs/definitions.md lists the columns."""
        return self.recording if self.selected is None else schema.take(self.recording, self.selected)

    @property
    def ranks(self) -> list[int]:
        return sorted(self.setups)

    @property
    def steps(self) -> list[int]:
        return sorted(set(self.windows["step"].tolist()))

    def select(self, ranks: int | Iterable[int] | None = None, steps: int | Iterable[int] | None = None) -> Profile:
        """Return the profile of some ranks and steps. The time of a step does not change by being selected."""
        wanted = {
            column: _known_numbers(column, numbers, known)
            for column, numbers, known in (("rank", ranks, self.ranks), ("step", steps, self.steps))
            if numbers is not None
        }
        if not wanted:
            return self

        def kept(frame: pd.DataFrame) -> Mask:
            tests = [frame[column].isin(numbers).to_numpy() for column, numbers in wanted.items()]
            return np.asarray(np.logical_and.reduce(tests))

        chosen = kept(self.recording)
        return replace(
            self,
            name=f"{self.name} rank {wanted['rank'][0]}"
            if len(wanted.get("rank", ())) == 1 < len(self.ranks)
            else self.name,
            code=self.code and f"{self.code}.select({', '.join(f'{key}s={value}' for key, value in wanted.items())})",
            selected=np.flatnonzero(chosen) if self.selected is None else self.selected[chosen[self.selected]],
            windows=self.windows[kept(self.windows)].reset_index(drop=True),
            tables={name: frame[kept(frame)].reset_index(drop=True) for name, frame in self.tables.items()},
            setups={rank: self.setups[rank] for rank in wanted.get("rank", self.ranks)},
        )

    @cached_property
    def has_device_work(self) -> bool:
        return bool(schema.is_device_work(self.recording).any())

    @property
    def is_ascend(self) -> bool:
        return any(setup.is_ascend for setup in self.setups.values())

    def is_kind(self, kind: str, events: pd.DataFrame | None = None) -> Mask:
        """Mark the events of `kind`. With no device work in the run, the outermost operators are the kernels.

        `events` is `self.events` unless given, and must hold the parents of its rows.
        """
        if kind not in schema.KINDS:
            raise ValueError(f"There is no kind {kind!r}. Choose from: {', '.join(schema.KINDS)}.")
        events = self.events if events is None else events
        if kind == "kernel" and not self.has_device_work:
            return links.outermost(events["parent"].to_numpy(), labels.among(events["kind"], "operator"))
        return labels.among(events["kind"], kind)

    def rank_rows(self) -> Iterator[tuple[int, slice]]:
        """Yield each selected rank with its rows of `recording`."""
        ranks, firsts, stops = self.parts.to_numpy().T
        for rank in self.ranks:
            first, last = np.searchsorted(ranks, [rank, rank + 1])
            yield rank, slice(int(firsts[first]), int(stops[last - 1]))

    def retimed(self, start_ns: Ints, duration_ns: Ints, **changes: Any) -> Profile:
        """Return this profile with new times for every row of `recording`, and the windows that follow from them.

        Rows keep their place and their step, so they need no longer be sorted by start.
        """
        times = {"start_ns": start_ns, "duration_ns": duration_ns}
        recording = self.recording.assign(**{name: pd.Series(values, copy=False) for name, values in times.items()})
        found = [
            step_rules.windows(schema.section(recording, slice(first, stop))).assign(rank=rank)
            for rank, first, stop in self.parts.itertuples(index=False)
        ]
        windows = self.windows.drop(columns=["start_ns", "end_ns"]).merge(pd.concat(found), on=["rank", "step"])
        changes.setdefault("code", "")
        return replace(self, recording=recording, windows=windows[self.windows.columns], **changes)

    def __repr__(self) -> str:
        return f"<Profile {self.name!r}: {self._outline()}>"

    def _outline(self) -> str:
        ranks, steps = prose.brief_list(self.ranks), prose.brief_list(self.steps)
        return f"{len(self.events):,} events; ranks {ranks}; steps {steps}" + "; predicted" * bool(self.assumptions)


def _known_numbers(what: str, numbers: int | Iterable[int], known: list[int]) -> list[int]:
    wanted = sorted(set(numbers)) if isinstance(numbers, Iterable) else [numbers]
    if missing := sorted(set(wanted) - set(known)):
        listed = ", ".join(map(repr, missing))
        raise ProfileError(f"The profile has no {what} {listed}. Choose from: {prose.brief_list(known)}.")
    return [int(number) for number in wanted]


def combine(profiles: Sequence[Profile]) -> Profile:
    """Join unselected profiles, given in order of rank and time, into one."""
    if len(profiles) == 1:
        return profiles[0]
    offsets = np.cumsum([0] + [len(profile.recording) for profile in profiles[:-1]])
    parts = [profile.parts + np.array([0, offset, offset]) for profile, offset in zip(profiles, offsets, strict=True)]
    return Profile(
        recording=schema.concat([profile.recording for profile in profiles]),
        windows=pd.concat([profile.windows for profile in profiles]).sort_values(["rank", "step"], ignore_index=True),
        parts=pd.concat(parts, ignore_index=True),
        tables={name: schema.concat([profile.tables[name] for profile in profiles]) for name in schema.SIDE_TABLES},
        setups={rank: setup for profile in profiles for rank, setup in profile.setups.items()},
        problems=[problem for profile in profiles for problem in profile.problems],
    )


def split_parts(profile: Profile) -> list[Profile]:
    """Undo `combine` for the ranks of one file."""
    if len(profile.parts) == 1:
        return [profile]
    alone = [profile.select(ranks=rank) for rank in profile.ranks]
    return [replace(p, recording=p.events, selected=None, parts=single_part(p.ranks[0], len(p.events))) for p in alone]


def single_part(rank: int, size: int) -> pd.DataFrame:
    return pd.DataFrame({"rank": [rank], "first_row": [0], "stop_row": [size]})
