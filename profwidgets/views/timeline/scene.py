"""What a timeline holds, with no control in it: the runs on their clocks, the highlights and the alignment."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from profwidgets.analysis.prediction import critical_path
from profwidgets.analysis.ranks.clocks.offsets import unplaced_ranks
from profwidgets.model import labels, prose
from profwidgets.model.arrays import Ints
from profwidgets.model.profile import Profile
from profwidgets.model.schema import WORK_KINDS
from profwidgets.model.units import format_time
from profwidgets.surveying.rank_source import RankSource
from profwidgets.views.timeline import details
from profwidgets.views.timeline.figure import Span
from profwidgets.views.timeline.picture import MATCH, ON_PATH, Picture, picture
from profwidgets.views.timeline.shown_run import ShownRun
from profwidgets.views.timeline.tracks import Track

_MOST_ARROWS = 24
_MARGIN = 0.005


@dataclass(frozen=True)
class Event:
    """A `row` of the `recording` of one run."""

    run: int
    row: int


class TimelineScene:
    def __init__(self, sources: Sequence[RankSource], ranks: list[int], detail: str) -> None:
        self.sources, self.shown_runs = sources, list[ShownRun]()
        for source, name in zip(sources, prose.distinct_names([one.run.name for one in sources]), strict=True):
            own = [rank for rank in ranks if rank in source.ranks] or source.ranks[: len(ranks)]
            self.shown_runs.append(ShownRun(name, source.load(own), source.job, detail))
        self._overlays: dict[tuple[int, int, str], dict[int, Track]] = {}
        self._matches: list[Ints] = []
        self.reset_clocks()

    def go_to(self, step: int | None = None) -> tuple[int, int]:
        """Return a window that holds all steps, or one. Later runs move to open it with the first, unless anchored."""
        base = self.shown_runs[0]
        first, last = base.step_span(step) or (0, 10**6)
        for shown_run in self.shown_runs[1:]:
            if span := shown_run.step_span(twin := None if step is None else shown_run.twin(base, step)):
                late = 0 if self.anchors else shown_run.opening(twin) - base.opening(step)
                shown_run.move(late)
                first, last = min(first, span[0] - late), max(last, span[1] - late)
        margin = int(_MARGIN * (last - first)) + 1
        return int(first - margin), int(last + margin)

    def picture(self, window: tuple[int, int]) -> Picture:
        return picture(self.shown_runs, window, self._overlays)

    def search(self, text: str) -> str:
        """Highlight what `text` finds, and say how much that is."""
        self._matches = [shown_run.search(text) for shown_run in self.shown_runs] if text else []
        self._highlight(MATCH, self._matches)
        found = [
            f"{len(rows):,} matches, {format_time(int(shown_run.events['duration_ns'].to_numpy()[rows].sum()))} in all"
            + f" in {shown_run.name}" * (len(self.shown_runs) > 1)
            for shown_run, rows in zip(self.shown_runs, self._matches, strict=False)
        ]
        return "; ".join(found)

    def next_match(self, after: Event | None, time: int) -> Event | None:
        """Return the match that follows `after` in time, or else `time`; after the last comes the first."""
        if not sum(map(len, self._matches)):
            return None
        runs = np.repeat(np.arange(len(self._matches)), [len(rows) for rows in self._matches])
        starts = np.concatenate(
            [shown_run.shown_starts(rows) for shown_run, rows in zip(self.shown_runs, self._matches, strict=True)]
        )
        rows = np.concatenate(self._matches)
        order = np.argsort(starts, kind="stable")
        current = np.flatnonzero(after is not None and (runs[order] == after.run) & (rows[order] == after.row))
        following = order[(current[0] + 1 if len(current) else np.searchsorted(starts[order], time)) % len(order)]
        return Event(int(runs[following]), int(rows[following]))

    def show_path(self, is_shown: bool) -> str:
        """Highlight the critical path, and say where it leaves the ranks in view."""
        paths = self._path_rows if is_shown else []
        self._highlight(ON_PATH, paths)
        elsewhere = {
            rank
            for shown_run, rows in zip(self.shown_runs, paths, strict=False)
            for rank in np.unique(shown_run.events["rank"].to_numpy()[rows]).tolist()
            if rank not in shown_run.ranks
        }
        return f"The path also runs through {prose.rank_words(sorted(elsewhere))}." if elsewhere else ""

    @cached_property
    def _path_rows(self) -> list[Ints]:
        """A host event that is on the path only for a moment, between those that it holds, would hide them."""
        found = []
        for source, shown_run in zip(self.sources, self.shown_runs, strict=True):
            path = critical_path(source.run if isinstance(source.run, Profile) else shown_run.profile)
            on_path = path[path["row"] >= 0].groupby("row")["on_path_ns"].sum()
            events = shown_run.events.iloc[on_path.index]
            is_work = labels.among(events["kind"], *WORK_KINDS)
            found.append(
                on_path.index.to_numpy()[is_work | (2 * on_path.to_numpy() >= events["duration_ns"].to_numpy())]
            )
        return found

    def _highlight(self, style: str, rows_by_run: list[Ints]) -> None:
        self._overlays = {key: tracks for key, tracks in self._overlays.items() if key[2] != style}
        for run, (shown_run, rows) in enumerate(zip(self.shown_runs, rows_by_run, strict=False)):
            self._overlays |= {
                (run, rank, style): own.overlay(shown_run.events, rows) for rank, own in shown_run.ranks.items()
            }

    def reset_clocks(self) -> None:
        self.anchors: list[tuple[Event, str, bool]] = []
        self.clock_note, self.clock_warnings = "", list[str]()
        errors = []
        for source, shown_run in zip(self.sources, self.shown_runs, strict=True):
            shown_run.reset_clocks()
            offsets = source.job.offsets[source.job.offsets["rank"].isin(shown_run.ranks)]
            errors += offsets["error_ns"].dropna().tolist() if len(offsets) > 1 else []
            self._warn(shown_run, unplaced_ranks(offsets), f"shares no collective with rank {source.ranks[0]}")
        if any(errors):
            self.clock_note = f"Clocks are fitted to the ends of collectives, ±{format_time(max(errors))}."

    def align(self, event: Event, edge: str, *, both_sides: bool) -> None:
        own = self.shown_runs[event.run]
        moment, picked = own.span(event.row)[edge == "end"], own.events.iloc[event.row]
        self.anchors, self.clock_warnings = [*self.anchors, (event, edge, both_sides)], []
        for shown_run in self.shown_runs:
            lacking = shown_run.align(shown_run.counterparts(own, event.row), edge, moment, both_sides=both_sides)
            self._warn(shown_run, lacking, "lacks the event")
        lanes = "All" if both_sides else picked["side"].capitalize()
        self.clock_note = f"{lanes} lanes are aligned on the {edge} of {prose.shorten(picked['name'], 60)}."

    def still_holds(self, event: Event, former: "TimelineScene") -> bool:
        """Tell whether an event of the scene before is in this one. A survey's rows change with its ranks."""
        shown_run, before = self.shown_runs[event.run], former.shown_runs[event.run]
        is_same = shown_run.events is before.events or shown_run.ranks.keys() == before.ranks.keys()
        return is_same and shown_run.events["rank"].iloc[event.row] in shown_run.ranks

    def _warn(self, shown_run: ShownRun, ranks: list[int], reason: str) -> None:
        if ranks:
            run = f" of {shown_run.name}" * (len(self.shown_runs) > 1)
            self.clock_warnings.append(f"Rank {prose.brief_list(ranks)}{run} {reason}, and was not moved.")

    def event_of(self, selection: int | tuple[int, int]) -> Event:
        """A selection counts in a profile's `events`; for a survey, in those of the ranks in view."""
        run, place = selection if isinstance(selection, tuple) else (0, selection)
        if not 0 <= run < len(self.sources):
            raise ValueError(f"There is no run {run}. The runs count from 0 to {len(self.sources) - 1}.")
        rows = self._selectable(run)
        if not 0 <= place < len(rows):
            raise ValueError(f"There is no event {place}. The rows of `events` count from 0 to {len(rows) - 1}.")
        return Event(run, int(rows[place]))

    def selection_of(self, event: Event) -> int | tuple[int, int] | None:
        rows = self._selectable(event.run)
        place = bisect_left(rows, event.row)
        if place == len(rows) or rows[place] != event.row:
            return None
        return (event.run, place) if event.run else place

    def _selectable(self, run: int) -> Ints | range:
        given = self.sources[run].run
        selected = given.selected if isinstance(given, Profile) else None
        return selected if selected is not None else range(len(self.shown_runs[run].events))

    def describe(self, event: Event) -> list[str]:
        shown_run, source = self.shown_runs[event.run], self.sources[event.run]
        is_shared = shown_run.events["kind"].iloc[event.row] == "collective" and len(source.ranks) > 1
        return details.describe(shown_run, event.row, source.job.calls if is_shared else None)

    def launches(self, event: Event) -> list[tuple[Event, Event]]:
        pairs = np.column_stack(details.launches(self.shown_runs[event.run], event.row))[:_MOST_ARROWS]
        return [(Event(event.run, call), Event(event.run, work)) for call, work in pairs.tolist()]

    def span(self, shown: Picture, event: Event) -> Span | None:
        """Return where an event is; one that has no track of its own is on that of the event around it."""
        shown_run = self.shown_runs[event.run]
        own = shown_run.ranks[rank := int(shown_run.events["rank"].iloc[event.row])]
        track = shown.track_of(event.run, rank, int(own.places[event.row - own.first_row]))
        return None if track is None else (track, *shown_run.span(event.row))

    def event_at(self, shown: Picture, track: int, time: int) -> Event | None:
        """Return the event nearest to a click in the summary, if it is within a few pixels."""
        run, rank, place = shown.tracks[["run", "rank", "place"]].to_numpy()[track].tolist()
        own = self.shown_runs[run].ranks[rank]
        if place not in own.tracks:
            return None
        events, at = own.tracks[place], self.shown_runs[run].clocks[rank, own.sides[place]].recorded(np.array([time]))
        after = int(np.searchsorted(events.starts, at[0]))
        gaps = {after: events.starts[after] - at[0]} if after < len(events.rows) else {}
        if after:
            gaps[int(np.searchsorted(events.reach, events.reach[after - 1]))] = at[0] - events.reach[after - 1]
        nearest = min(gaps, key=gaps.__getitem__)
        return Event(run, int(events.rows[nearest])) if gaps[nearest] <= shown.edges[3] - shown.edges[0] else None

    def table(self, shown: Picture) -> pd.DataFrame:
        """Return the events that are drawn singly, and a row per pixel that stands for others."""
        singles = shown.events.sort_values("style", kind="stable").drop_duplicates(["run", "row"])
        track, pixel = np.nonzero(shown.counts)
        pixels = shown.tracks.loc[track, ["run", "rank"]].assign(
            track=track,
            start_ns=shown.edges[pixel],
            duration_ns=np.diff(shown.edges)[pixel],
            events=shown.counts[track, pixel],
        )
        pixels = pixels.assign(**dict.fromkeys(("side", "lane", "name", "op_type"), ""), kind="summary", step=-1)
        table = pd.concat([singles.assign(events=1).drop(columns=["row", "style"]), pixels])
        table = table.sort_values(["track", "start_ns"], ignore_index=True)
        table["run"] = pd.array([self.shown_runs[run].name for run in table["run"]], dtype="str")
        return table["run rank track side lane kind name op_type step start_ns duration_ns events".split()]
