"""The recording as plain arrays. Each event has two moments: its start is `2 * row` and its end `2 * row + 1`."""

import re
from functools import cached_property

import numpy as np

from profwidgets.analysis.host_activity import LOADER_PATTERN
from profwidgets.model import labels, links, schema, steps
from profwidgets.model.arrays import Ints, Mask, rows_by
from profwidgets.model.profile import Profile


def start_of(rows: Ints) -> Ints:
    return 2 * rows


def end_of(rows: Ints) -> Ints:
    return 2 * rows + 1


def both_ends(rows: Ints) -> Ints:
    return np.column_stack([start_of(rows), end_of(rows)]).ravel()


class Events:
    """The columns of `profile.recording`. A part is one file of one rank; no two parts share a lane."""

    def __init__(self, profile: Profile) -> None:
        self.frame = frame = profile.recording
        self.times: Ints = np.repeat(schema.starts(frame), 2)
        self.start, self.end = self.times[0::2], self.times[1::2]
        self.end += frame["duration_ns"].to_numpy()
        self.rank, self.step, self.parent, self.launcher, self.origin = (
            frame[column].to_numpy() for column in ("rank", "step", *schema.LINKS)
        )
        self.parts = [slice(first, stop) for _, first, stop in profile.parts.itertuples(index=False)]
        self.part: Ints = np.repeat(np.arange(len(self.parts), dtype=np.int32), [p.stop - p.start for p in self.parts])
        self.ranks: list[int] = sorted(set(profile.parts["rank"].tolist()))
        self.on_device = labels.among(frame["side"], "device")
        lanes, lane_names = labels.split(frame["lane"])
        self.lane: Ints = (2 * self.part + self.on_device) * len(lane_names) + lanes
        self.is_mark = steps.is_mark(frame)
        self.is_kernel = profile.is_kind("kernel", frame)
        self._kinds: dict[tuple[str, ...], Mask] = {}
        self._names: dict[str, Mask] = {}

    def __len__(self) -> int:
        return len(self.start)

    def of_kind(self, *kinds: str) -> Mask:
        if kinds not in self._kinds:
            self._kinds[kinds] = labels.among(self.frame["kind"], *kinds)
        return self._kinds[kinds]

    def named(self, pattern: str) -> Mask:
        if pattern not in self._names:
            self._names[pattern] = labels.matches(self.frame["name"], re.compile(pattern).search)
        return self._names[pattern]

    def rows(self, part: slice, *masks: Mask) -> Ints:
        """Return the rows of `part` that are in all of `masks`, in order of time."""
        rows: Ints = part.start + np.flatnonzero(np.logical_and.reduce([mask[part] for mask in masks]))
        return rows[np.argsort(self.start[rows], kind="stable")]

    def by_lane(self, rows: Ints) -> list[Ints]:
        return [rows[places] for places in rows_by(self.lane[rows])]

    def with_contents(self, ranges: Mask) -> Mask:
        """Mark `ranges` and every host event inside one."""
        if not (ranges & self.on_host).any():
            return ranges
        inside = ranges.copy()
        for rows in self._host_rows_by_depth:
            inside[rows] |= inside[self.parent[rows]]
        return inside

    @cached_property
    def on_host(self) -> Mask:
        return ~self.on_device

    @cached_property
    def is_loading(self) -> Mask:
        return self.with_contents(self.named(LOADER_PATTERN) & self.on_host)

    @cached_property
    def is_dequeue(self) -> Mask:
        """Ascend's task queue: the call in which a second thread does the launch that an operator asked for."""
        return self.of_kind("runtime") & (self.origin >= 0)

    @cached_property
    def outermost_operator(self) -> Ints:
        """For each row the outermost operator around it; the row itself where there is none."""
        found, is_operator = np.arange(len(self), dtype=np.int32), self.of_kind("operator")
        for rows in self._host_rows_by_depth:
            above = found[self.parent[rows]]
            found[rows] = np.where(is_operator[above], above, rows)
        return found

    @cached_property
    def _host_rows_by_depth(self) -> list[Ints]:
        rows = np.flatnonzero(self.on_host & (self.parent >= 0))
        return [rows[places] for places in rows_by(links.depths(self.parent)[rows])]
