"""From the state to what the timeline shows of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import plotly.graph_objects as go

from profwidgets.views.timeline import figure as figures
from profwidgets.views.timeline.picture import Picture
from profwidgets.views.timeline.scene import Anchor, Event, EventKey, TimelineScene
from profwidgets.widgets.state.runs import Narrowing, Runs
from profwidgets.widgets.state.search import search_text
from profwidgets.widgets.state.store import State
from profwidgets.widgets.state.timeline import Step, TimelineOptions, Window

_MOST_RANKS = 8  # at three or four lines each, they fill a laptop's screen
_MOST_RANKS_IN_OUTLINE = 4  # an outline about doubles a rank's lines
_LEAST_MARGIN_NS = 1_000  # around an event with no length


@dataclass(frozen=True)
class Shot:
    """A step of None is all of them.

    Attributes:
        lined_up_in: The step whose opening the runs share, before the `anchors` move them.
        anchors: Those whose events are among the ranks and steps in view.
    """

    scene: TimelineScene
    ranks: list[int]
    detail: str
    step: int | None
    step_window: tuple[int, int]
    lined_up_in: int | None
    anchors: list[tuple[Event, Anchor]]
    event: Event | None
    launches: list[tuple[Event, Event]]
    picture: Picture
    notes: list[str]
    warnings: list[str]

    @property
    def window(self) -> tuple[int, int]:
        return self.picture.window

    def figure(self) -> go.Figure:
        scene, picture = self.scene, self.picture
        spans = [(scene.span(picture, call), scene.span(picture, work)) for call, work in self.launches]
        return figures.timeline(
            picture,
            is_dimmed=scene.has_highlights,
            selected=scene.span(picture, self.event) if self.event else None,
            arrows=[(source, target) for source, target in spans if source and target],
        )


class Camera:
    """A shot depends on the state alone. The scene is kept between shots only because it is dear."""

    def __init__(self, awaited: Callable[..., Any]) -> None:
        """`awaited` is a panel's."""
        self._awaited = awaited

    def shoot(self, state: State) -> Shot:
        options, runs = state.part(TimelineOptions), state.runs
        ranks = self._ranks_in_view(runs, options)
        detail = options.detail or ("outline" if len(ranks) * len(runs.all) <= _MOST_RANKS_IN_OUTLINE else "work")
        scene: TimelineScene = self._awaited("Laying out the lanes", _scene_of, runs, ranks, detail)
        if options.critical_path:
            self._awaited("Following the critical path", getattr, scene, "paths")
        anchors = [(event, anchor) for anchor in options.anchors if (event := scene.find(anchor.event))]
        step = _known_step(scene, options.step)
        lined_up_in = _known_step(scene, options.anchored_in) if anchors else step
        scene.set_clocks(lined_up_in, anchors)
        notes = [scene.search(search_text(state, options.search).strip()), scene.show_path(options.critical_path)]
        step_window = scene.window_of(step)
        picture = scene.picture(_framed(state, scene) or step_window)
        warnings = list(scene.clock_warnings)
        if len(anchors) < len(options.anchors):
            warnings.append("An alignment is not in force, as its event is outside these ranks and steps.")
        if picture.tracks_left_out:
            warnings.append(f"{picture.tracks_left_out:,} more lines are left out. Choose fewer ranks or less detail.")
        event = scene.find(options.event) if options.event else None
        return Shot(
            *(scene, ranks, detail, step, step_window, lined_up_in, anchors),
            *(event, scene.launches(event) if event else [], picture, [*notes, scene.clock_note], warnings),
        )

    def _ranks_in_view(self, runs: Runs, options: TimelineOptions) -> list[int]:
        known, most = known_ranks(runs), max(_MOST_RANKS // len(runs.all), 1)
        ranks = {rank for rank in options.ranks or () if rank in known}
        ranks = ranks or set(self._awaited("Choosing the ranks", runs.all[0].source.telling_ranks, most))
        if options.event and options.event.rank in known:
            ranks.add(options.event.rank)
        return sorted(ranks)


def _scene_of(runs: Runs, ranks: list[int], detail: str) -> TimelineScene:
    types = [profile.recording.events["op_type"] for profile in runs.aligned] if runs.are_renamed else None
    return TimelineScene([run.source for run in runs.all], ranks, detail, types)


def known_ranks(runs: Runs) -> list[int]:
    return sorted({rank for run in runs.all for rank in run.chosen.ranks})


def window_in(state: State, window: tuple[int, int]) -> Window:
    return Window(*window, _narrowings(state))


def _narrowings(state: State) -> tuple[Narrowing, ...]:
    return tuple(run.narrowing for run in state.runs.all)


def _known_step(scene: TimelineScene, step: Step) -> int | None:
    if step == "all":
        return None
    return step if isinstance(step, int) and step in scene.sources[0].run.steps else scene.typical_step


def _framed(state: State, scene: TimelineScene) -> tuple[int, int] | None:
    frame = state.part(TimelineOptions).frame
    if isinstance(frame, Window) and frame.narrowings == _narrowings(state):
        return frame.first, frame.last
    if isinstance(frame, EventKey) and (event := scene.find(frame)):
        start, end = scene.shown_runs[event.run].span(event.row)
        margin = max(2 * (end - start), _LEAST_MARGIN_NS)
        return start - margin, end + margin
    return None
