"""Ranks and lanes over time."""

from collections.abc import Callable, Iterable
from typing import Any

import ipywidgets
import pandas as pd
import plotly.graph_objects as go
import traitlets

from profwidgets.model.profile import Profile
from profwidgets.model.prose import brief_list
from profwidgets.surveying import Survey
from profwidgets.surveying.rank_source import RankSource
from profwidgets.views.timeline import figure as figures
from profwidgets.views.timeline.scene import Event, TimelineScene
from profwidgets.widgets import controls
from profwidgets.widgets.base import Text, View, problem_lines, row, show
from profwidgets.widgets.chart import Chart
from profwidgets.widgets.code import python_for

_DETAILS = {"Work": "work", "Outline": "outline", "All": "all"}
_MOST_RANKS = 8
_MOST_RANKS_IN_OUTLINE = 4
_NARROWEST_NS = 20
_ALL_STEPS = -1
_HINT = "Drag to zoom, double-click to see all, click an event for its details."


class Timeline(View):
    """The ranks and lanes of profiles or surveys on one clock, each run below the one before.

    Args:
        ranks: The ranks to show. By default all of a small job, and else the stragglers and a typical rank.
        detail: `work` shows kernels, collectives and copies; `outline` adds the outermost host events; `all` nests all.

    Attributes:
        selection: The selected event's row of `profile.events`; `(run, row)` for a run after the first; or None.
        window: The first and last time in view, in nanoseconds since the first step opened.
        search: Highlights the events of this type, or else those whose name or type holds this text.
        critical_path: Whether the events that bound each step are highlighted.
    """

    selection = traitlets.Union([traitlets.CInt(), traitlets.Tuple()], default_value=None, allow_none=True)
    window = traitlets.Tuple(traitlets.CInt(), traitlets.CInt(), default_value=(0, 1))
    ranks = traitlets.List(traitlets.CInt(), minlen=1, default_value=[0])
    search = traitlets.Unicode()
    critical_path = traitlets.Bool(False)

    def __init__(
        self, *profiles: Profile | Survey, ranks: Iterable[int] | None = None, detail: str | None = None
    ) -> None:
        super().__init__()
        if not profiles:
            raise TypeError("Timeline takes one or more profiles or surveys. Open a path with load first.")
        self._sources = [RankSource(run, "Timeline") for run in profiles]
        self._known = sorted({rank for source in self._sources for rank in source.ranks})
        self.ranks = self._sources[0].telling_ranks(_MOST_RANKS // len(profiles)) if ranks is None else list(ranks)
        is_small = len(self.ranks) * len(profiles) <= _MOST_RANKS_IN_OUTLINE
        self._detail = controls.switch(_DETAILS, detail or ("outline" if is_small else "work"))
        self._scene = TimelineScene(self._sources, self.ranks, self._detail.value)
        self._picked: Event | None = None
        self._launches: list[tuple[Event, Event]] = []
        self.window, self._found, self._path_note = self._scene.go_to(), "", ""
        self._chart = Chart(doubleClick="autosize", displayModeBar=False)
        self._note, self._warnings, self._name, self._facts = (
            Text("note"),
            Text("warning"),
            Text("subheading"),
            Text(""),
        )
        toolbar, self._actions = self._toolbar(), self._event_actions()
        self.on(self, self._rebuild, "ranks")
        self.on(self._detail, self._rebuild)
        self.on(self, self._draw, "window")
        self.on(self, self._follow_selection, "selection")
        self.on(self, self._highlight, "search")
        self.on(self, self._highlight, "critical_path")
        self._chart.on_click(self.guarded(self._select_point))
        self._chart.on_relayout(self.guarded(self._follow_zoom))
        self._follow_selection()
        self.arrange(self._warnings, toolbar, self._note, self._chart, self._name, self._facts, self._actions)

    @property
    def data(self) -> pd.DataFrame:
        """A row per event that is drawn singly, and one of `kind` `summary` per pixel that stands for other `events`.

        `start_ns` is on the timeline's clock, and `track` counts the lines from the top.
        """
        return self._scene.table(self._picture)

    @property
    def figure(self) -> go.Figure:
        return self._chart.figure

    @property
    def event(self) -> pd.Series | None:
        """The selected event as it was recorded. `clock_offsets` takes it as an anchor."""
        return None if self._picked is None else self._scene.shown_runs[self._picked.run].events.iloc[self._picked.row]

    def show_step(self, step: int | None) -> None:
        """Zoom to a step of the first run, or with None to all."""
        if step is not None and step not in (steps := self._scene.shown_runs[0].profile.steps):
            raise ValueError(f"There is no step {step!r}. Choose from: {brief_list(steps)}.")
        self._step.value = _ALL_STEPS if step is None else step
        window, self.window = self.window, self._scene.go_to(step)
        if window == self.window:
            self._draw()

    @property
    def _step_in_view(self) -> int | None:
        return None if self._step.value == _ALL_STEPS else int(self._step.value)

    def align(self, edge: str = "end", *, both_sides: bool = False) -> None:
        """Line up all ranks and runs on the `start` or `end` of the selected event: its side's lanes, or all."""
        if self._picked is None or edge not in ("start", "end"):
            raise ValueError("Select an event, and then align on its 'start' or its 'end'.")
        self._scene.align(self._picked, edge, both_sides=both_sides)
        self._draw()

    @traitlets.validate("ranks")
    def _known_ranks(self, proposal: Any) -> list[int]:
        if unknown := sorted(set(proposal["value"]) - set(self._known)):
            raise ValueError(f"There is no rank {brief_list(unknown)}. Choose from: {brief_list(self._known)}.")
        return sorted(set(proposal["value"]))

    @traitlets.validate("window")
    def _wide_enough(self, proposal: Any) -> tuple[int, int]:
        first, last = sorted(proposal["value"])
        return first, max(last, first + _NARROWEST_NS)

    @traitlets.validate("selection")
    def _known_event(self, proposal: Any) -> Any:
        if proposal["value"] is not None:
            self._scene.event_of(proposal["value"])
        return proposal["value"]

    def _toolbar(self) -> ipywidgets.HBox:
        self._rank_box = controls.text_box("Ranks", "0-3, 7", "11em")
        self._step = controls.dropdown("Step", {"all": _ALL_STEPS} | {str(n): n for n in self._sources[0].run.steps})
        search, path = controls.text_box("", "Search names and types", "14em"), controls.checkbox("critical path")
        self._next = self._button("Next match", self._select_next)
        self._reset = self._button("Reset clocks", self._reset_clocks)
        traitlets.link((self, "search"), (search, "value"))
        traitlets.link((self, "critical_path"), (path, "value"))
        self.on(self._rank_box, self._follow_rank_box)
        self.on(self._step, lambda: self.show_step(self._step_in_view))
        show(self._rank_box, len(self._known) > 1)
        self._rank_box.value = brief_list(self.ranks, most=None)
        moves = [
            self._button("←", lambda: self._move(-0.5, 1), "Earlier"),
            self._button("→", lambda: self._move(0.5, 1), "Later"),
            self._button("+", lambda: self._move(0, 1 / 3), "Zoom in"),
            self._button("−", lambda: self._move(0, 3), "Zoom out"),
        ]
        return row(
            self._detail, self._rank_box, self._step, ipywidgets.HBox(moves), search, self._next, path, self._reset
        )

    def _event_actions(self) -> ipywidgets.HBox:
        both = controls.checkbox("host and device together")
        self._follow = self._button("Follow the launch", self._follow_launch)
        return row(
            self._button("Zoom to it", self._zoom_to_selection),
            self._follow,
            self._button("Align on its start", lambda: self.align("start", both_sides=both.value)),
            self._button("Align on its end", lambda: self.align("end", both_sides=both.value)),
            both,
        )

    def _button(self, label: str, action: Callable[[], object], tooltip: str = "") -> ipywidgets.Button:
        button = controls.button(label, tooltip)
        button.on_click(self.guarded(lambda _: action()))
        return button

    def _select(self, event: Event | None) -> None:
        self.selection = event and self._scene.selection_of(event)

    def _select_point(self, point: dict[str, Any]) -> None:
        if point["customdata"] is not None:
            self._select(Event(*point["customdata"]))
        else:
            self._select(
                self._scene.event_at(self._picture, round(point["y"]), round(point["x"] * figures.NS_PER_UNIT))
            )

    def _select_next(self) -> None:
        self._select(self._scene.next_match(self._picked, self.window[0]))
        self._zoom_to_selection()

    def _follow_launch(self) -> None:
        call, work = self._launches[0]
        self._select(call if work == self._picked else work)

    def _follow_selection(self) -> None:
        self._picked, self._launches = None, []
        if self.selection is not None:
            event = self._scene.event_of(self.selection)
            rank = int(self._scene.shown_runs[event.run].events["rank"].iloc[event.row])
            if rank not in self._scene.shown_runs[event.run].ranks:
                self.ranks = [*self.ranks, rank]
            self._picked, self._launches = event, self._scene.launches(event)
            (start, end), (first, last) = self._scene.shown_runs[event.run].span(event.row), self.window
            if end < first or start > last:
                self.window = (start - (last - first) // 2, start + (last - first) // 2)
        lines = self._scene.describe(self._picked) if self._picked else []
        self._name.say(*lines[:1])
        self._facts.say(*lines[1:])
        show(self._actions, self._picked is not None)
        show(self._follow, bool(self._launches))
        self._draw()

    def _zoom_to_selection(self) -> None:
        if self._picked:
            start, end = self._scene.shown_runs[self._picked.run].span(self._picked.row)
            margin = max(2 * (end - start), 1_000)
            self.window = (start - margin, end + margin)

    def _move(self, widths: float, scale: float) -> None:
        first, last = self.window
        middle, half = (first + last) / 2 + widths * (last - first), scale * (last - first) / 2
        self.window = (round(middle - half), round(middle + half))

    def _follow_zoom(self, changes: dict[str, Any]) -> None:
        if "xaxis.range[0]" in changes or "xaxis.range[1]" in changes:
            edges = (changes.get(f"xaxis.range[{end}]", self.window[end] / figures.NS_PER_UNIT) for end in (0, 1))
            self.window = tuple(round(edge * figures.NS_PER_UNIT) for edge in edges)
        elif changes.get("xaxis.autorange"):
            self.show_step(None)

    def _follow_rank_box(self) -> None:
        self.ranks = controls.parse_numbers(self._rank_box.value, self._known) or self.ranks

    def _reset_clocks(self) -> None:
        self._scene.reset_clocks()
        self._scene.go_to(self._step_in_view)
        self._draw()

    def _rebuild(self) -> None:
        former, self._scene = self._scene, TimelineScene(self._sources, self.ranks, self._detail.value)
        self._scene.go_to(self._step_in_view)
        for event, edge, both_sides in former.anchors:
            if self._scene.still_holds(event, former):
                self._scene.align(event, edge, both_sides=both_sides)
        self._rank_box.value = brief_list(self.ranks, most=None)
        if self._picked and not self._scene.still_holds(self._picked, former):
            self.selection = None
        self._highlight()

    def _highlight(self) -> None:
        self._found = self._scene.search(self.search.strip())
        self._path_note = self._scene.show_path(self.critical_path)
        self._draw()

    def _draw(self) -> None:
        scene = self._scene
        self._picture = picture = scene.picture(self.window)
        spans = [(scene.span(picture, call), scene.span(picture, work)) for call, work in self._launches]
        self._chart.figure = figures.timeline(
            picture,
            is_dimmed=bool(self._found) or self.critical_path,
            selected=scene.span(picture, self._picked) if self._picked else None,
            arrows=[(source, target) for source, target in spans if source and target],
        )
        left_out = f"{picture.tracks_left_out:,} more lines are left out. Choose fewer ranks or less detail."
        problems = problem_lines(source.run for source in self._sources)
        self._warnings.say(*problems, *scene.clock_warnings, *[left_out] * bool(picture.tracks_left_out))
        self._note.say(
            " ".join(filter(None, [self._found and f"{self._found}.", self._path_note, scene.clock_note, _HINT]))
        )
        show(self._next, bool(self._found))
        show(self._reset, bool(scene.anchors))

    def _title(self) -> str:
        return f"Timeline of {', '.join(run.name for run in self._scene.shown_runs)}: the longest events in view"

    def _preview(self) -> pd.DataFrame:
        singles = self.data.query("kind != 'summary'").nlargest(10, "duration_ns")
        return singles[["run", "rank", "lane", "name", "start_ns", "duration_ns"]]

    def _python(self) -> str:
        state = [name for name in ("window", "search", "critical_path") if getattr(self, name)]
        state += ["selection"] * (self.selection is not None)
        settings = "".join(f"timeline.{name} = {getattr(self, name)!r}\n" for name in state)
        options = f"ranks={self.ranks}, detail={self._detail.value!r}"
        return python_for(
            [source.run for source in self._sources],
            lambda runs: f"timeline = pw.Timeline({runs}, {options})\n{settings}timeline",
        )
