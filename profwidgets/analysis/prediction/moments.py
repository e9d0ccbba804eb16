"""The recording as plain arrays. Each event has two moments: its start is `2 * row` and its end `2 * row + 1`."""

from functools import cached_property, reduce

import numpy as np

from profwidgets.meaning.roles import Role
from profwidgets.model import labels, links, schema, steps
from profwidgets.model.arrays import Ints, Mask, blocks, narrowest, rows_of, split_by
from profwidgets.model.profile import Profile


def start_of(rows: Ints) -> Ints:
    return 2 * rows


def end_of(rows: Ints) -> Ints:
    return 2 * rows + 1


def both_ends(rows: Ints) -> Ints:
    return np.column_stack([start_of(rows), end_of(rows)]).ravel()


def time_of(start: Ints, duration: Ints, moments: Ints) -> Ints:
    times = np.empty(len(moments), dtype=np.int64)
    for block in blocks(len(moments)):
        rows = moments[block].astype(np.intp) >> 1
        times[block] = start.take(rows) + duration.take(rows) * (moments[block] & 1)
    return times


class Events:
    """The columns of the recording's events. A part is one file of one rank; no two parts share a lane."""

    def __init__(self, profile: Profile) -> None:
        self.frame = frame = profile.recording.events
        self.start, self.duration = schema.starts(frame), frame["duration_ns"].to_numpy()
        self.rank, self.step, self.parent, self.launcher, self.origin = (
            frame[column].to_numpy() for column in ("rank", "step", *schema.LINKS)
        )
        self.parts = [slice(first, stop) for _, first, stop in profile.recording.parts.to_numpy().tolist()]
        numbers = np.arange(len(self.parts), dtype=narrowest(len(self.parts)))
        self.part: Ints = np.repeat(numbers, [part.stop - part.start for part in self.parts])
        self.ranks: list[int] = sorted(set(profile.recording.parts["rank"].tolist()))
        self.on_device = labels.among(frame["side"], "device")
        lanes, lane_names = labels.split(frame["lane"])
        part = self.part.astype(narrowest(2 * len(self.parts) * len(lane_names)))
        self.lane: Ints = (2 * part + self.on_device) * len(lane_names) + lanes
        self.is_mark = steps.is_mark(frame)
        self.is_kernel = profile.is_kind("kernel", frame)
        self._masks: dict[tuple[str, ...], Mask] = {}

    def __len__(self) -> int:
        return len(self.start)

    def ends(self, rows: Ints) -> Ints:
        return self.start[rows] + self.duration[rows]

    def time_of(self, moments: Ints) -> Ints:
        return time_of(self.start, self.duration, moments)

    def of_kind(self, *kinds: str) -> Mask:
        if kinds not in self._masks:
            self._masks[kinds] = self._shared_if_empty(labels.among(self.frame["kind"], *kinds))
        return self._masks[kinds]

    def has_role(self, *roles: Role) -> Mask:
        if roles not in self._masks:
            self._masks[roles] = self._shared_if_empty(schema.has_role(self.frame, *roles))
        return self._masks[roles]

    def forget_masks(self) -> None:
        """Each takes a byte an event, and is quickly made again."""
        self._masks.clear()

    def _shared_if_empty(self, mask: Mask) -> Mask:
        """Most roles occur on another platform only."""
        return mask if mask.any() else self._masks.setdefault((), mask)

    def rows(self, part: slice, *masks: Mask) -> Ints:
        """Return the rows of `part` that are in all of `masks`, in order of time."""
        rows = rows_of(reduce(np.logical_and, (mask[part] for mask in masks)))
        rows += part.start
        return rows if self._is_in_order else rows[np.argsort(self.start[rows], kind="stable")]

    def by_lane(self, rows: Ints) -> list[Ints]:
        return split_by(self.lane, rows)

    def with_contents(self, ranges: Mask) -> Mask:
        """Mark `ranges` and every host event inside one."""
        if not (ranges & self.on_host).any():
            return ranges
        inside = ranges.copy()
        for rows in self._host_rows_by_depth:
            inside[rows] |= inside[self.parent[rows]]
        return inside

    @cached_property
    def _is_in_order(self) -> bool:
        """A recording is, but a prediction need not be."""
        return all((self.start[part][1:] >= self.start[part][:-1]).all() for part in self.parts)

    @cached_property
    def on_host(self) -> Mask:
        return ~self.on_device

    @cached_property
    def is_loading(self) -> Mask:
        return self.with_contents(self.has_role(Role.LOADER))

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
        rows = rows_of(self.on_host & (self.parent >= 0))
        return split_by(links.depths(self.parent), rows)
