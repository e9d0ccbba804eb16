"""What a timeline holds, with no control in it: the runs on their clocks, the highlights and the alignment."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from profwidgets.analysis.prediction import critical_path
from profwidgets.analysis.ranks.clocks import unplaced_ranks
from profwidgets.analysis.timeline import details
from profwidgets.analysis.timeline.picture import MATCH, ON_PATH, Picture, picture
from profwidgets.analysis.timeline.stage import Stage
from profwidgets.analysis.timeline.tracks import Track
from profwidgets.figures.timeline import Span
from profwidgets.model import labels, markup
from profwidgets.model.arrays import Ints
from profwidgets.model.profile import Profile
from profwidgets.model.schema import WORK_KINDS
from profwidgets.model.units import format_time
from profwidgets.surveying.rank_source import RankSource

_MOST_ARROWS = 24
_MARGIN = 0.005


@dataclass(frozen=True)
class Event:
    """A `row` of the `recording` of one run."""

    run: int
    row: int


class TimelineScene:
    def __init__(self, sources: Sequence[RankSource], ranks: list[int], detail: str) -> None:
        self.sources, self.stages = sources, list[Stage]()
        for source, name in zip(sources, markup.distinct_names([one.run.name for one in sources]), strict=True):
            own = [rank for rank in ranks if rank in source.ranks] or source.ranks[: len(ranks)]
            self.stages.append(Stage(name, source.load(own), source.job, detail))
        self._overlays: dict[tuple[int, int, str], dict[int, Track]] = {}
        self._matches: list[Ints] = []
        self.reset_clocks()

    def go_to(self, step: int | None = None) -> tuple[int, int]:
        """Return a window that holds all steps, or one. Later runs move to open it with the first, unless anchored."""
        base = self.stages[0]
        first, last = base.step_span(step) or (0, 10**6)
        for stage in self.stages[1:]:
            if span := stage.step_span(twin := None if step is None else stage.twin(base, step)):
                late = 0 if self.anchors else stage.opening(twin) - base.opening(step)
                stage.move(late)
                first, last = min(first, span[0] - late), max(last, span[1] - late)
        margin = int(_MARGIN * (last - first)) + 1
        return int(first - margin), int(last + margin)

    def picture(self, window: tuple[int, int]) -> Picture:
        return picture(self.stages, window, self._overlays)

    def search(self, text: str) -> str:
        """Highlight what `text` finds, and say how much that is."""
        self._matches = [stage.search(text) for stage in self.stages] if text else []
        self._highlight(MATCH, self._matches)
        found = [
            f"{len(rows):,} matches, {format_time(int(stage.events['duration_ns'].to_numpy()[rows].sum()))} in all"
            + f" in {stage.name}" * (len(self.stages) > 1)
            for stage, rows in zip(self.stages, self._matches, strict=False)
        ]
        return "; ".join(found)

    def next_match(self, after: Event | None, time: int) -> Event | None:
        """Return the match that follows `after` in time, or else `time`; after the last comes the first."""
        if not sum(map(len, self._matches)):
            return None
        runs = np.repeat(np.arange(len(self._matches)), [len(rows) for rows in self._matches])
        starts = np.concatenate(
            [stage.shown_starts(rows) for stage, rows in zip(self.stages, self._matches, strict=True)]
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
            for stage, rows in zip(self.stages, paths, strict=False)
            for rank in np.unique(stage.events["rank"].to_numpy()[rows]).tolist()
            if rank not in stage.ranks
        }
        return f"The path also runs through {markup.rank_words(sorted(elsewhere))}." if elsewhere else ""

    @cached_property
    def _path_rows(self) -> list[Ints]:
        """A host event that is on the path only for a moment, between those that it holds, would hide them."""
        found = []
        for source, stage in zip(self.sources, self.stages, strict=True):
            path = critical_path(source.run if isinstance(source.run, Profile) else stage.profile)
            on_path = path[path["row"] >= 0].groupby("row")["on_path_ns"].sum()
            events = stage.events.iloc[on_path.index]
            is_work = labels.among(events["kind"], *WORK_KINDS)
            found.append(
                on_path.index.to_numpy()[is_work | (2 * on_path.to_numpy() >= events["duration_ns"].to_numpy())]
            )
        return found

    def _highlight(self, style: str, rows_by_run: list[Ints]) -> None:
        self._overlays = {key: tracks for key, tracks in self._overlays.items() if key[2] != style}
        for run, (stage, rows) in enumerate(zip(self.stages, rows_by_run, strict=False)):
            self._overlays |= {(run, rank, style): own.overlay(stage.events, rows) for rank, own in stage.ranks.items()}

    def reset_clocks(self) -> None:
        self.anchors: list[tuple[Event, str, bool]] = []
        self.clock_note, self.clock_warnings = "", list[str]()
        errors = []
        for source, stage in zip(self.sources, self.stages, strict=True):
            stage.reset_clocks()
            offsets = source.job.offsets[source.job.offsets["rank"].isin(stage.ranks)]
            errors += offsets["error_ns"].dropna().tolist() if len(offsets) > 1 else []
            self._warn(stage, unplaced_ranks(offsets), f"shares no collective with rank {source.ranks[0]}")
        if any(errors):
            self.clock_note = f"Clocks are fitted to the ends of collectives, ±{format_time(max(errors))}."

    def align(self, event: Event, edge: str, *, both_sides: bool) -> None:
        own = self.stages[event.run]
        moment, picked = own.span(event.row)[edge == "end"], own.events.iloc[event.row]
        self.anchors, self.clock_warnings = [*self.anchors, (event, edge, both_sides)], []
        for stage in self.stages:
            lacking = stage.align(stage.counterparts(own, event.row), edge, moment, both_sides=both_sides)
            self._warn(stage, lacking, "lacks the event")
        lanes = "All" if both_sides else picked["side"].capitalize()
        self.clock_note = f"{lanes} lanes are aligned on the {edge} of {markup.shorten(picked['name'], 60)}."

    def still_holds(self, event: Event, former: "TimelineScene") -> bool:
        """Tell whether an event of the scene before is in this one. A survey's rows change with its ranks."""
        stage, before = self.stages[event.run], former.stages[event.run]
        is_same = stage.events is before.events or stage.ranks.keys() == before.ranks.keys()
        return is_same and stage.events["rank"].iloc[event.row] in stage.ranks

    def _warn(self, stage: Stage, ranks: list[int], reason: str) -> None:
        if ranks:
            run = f" of {stage.name}" * (len(self.stages) > 1)
            self.clock_warnings.append(f"Rank {markup.brief_list(ranks)}{run} {reason}, and was not moved.")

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
        return selected if selected is not None else range(len(self.stages[run].events))

    def describe(self, event: Event) -> list[str]:
        stage, source = self.stages[event.run], self.sources[event.run]
        is_shared = stage.events["kind"].iloc[event.row] == "collective" and len(source.ranks) > 1
        return details.describe(stage, event.row, source.job.calls if is_shared else None)

    def launches(self, event: Event) -> list[tuple[Event, Event]]:
        pairs = np.column_stack(details.launches(self.stages[event.run], event.row))[:_MOST_ARROWS]
        return [(Event(event.run, call), Event(event.run, work)) for call, work in pairs.tolist()]

    def span(self, shown: Picture, event: Event) -> Span | None:
        """Return where an event is; one that has no track of its own is on that of the event around it."""
        stage = self.stages[event.run]
        own = stage.ranks[rank := int(stage.events["rank"].iloc[event.row])]
        track = shown.track_of(event.run, rank, int(own.places[event.row - own.first_row]))
        return None if track is None else (track, *stage.span(event.row))

    def event_at(self, shown: Picture, track: int, time: int) -> Event | None:
        """Return the event nearest to a click in the summary, if it is within a few pixels."""
        run, rank, place = shown.tracks[["run", "rank", "place"]].to_numpy()[track].tolist()
        own = self.stages[run].ranks[rank]
        if place not in own.tracks:
            return None
        events, at = own.tracks[place], self.stages[run].clocks[rank, own.sides[place]].recorded(np.array([time]))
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
        table["run"] = pd.array([self.stages[run].name for run in table["run"]], dtype="str")
        return table["run rank track side lane kind name op_type step start_ns duration_ns events".split()]
