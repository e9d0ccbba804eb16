"""Where the timeline looks and what it is aligned on, so that other views can lead there."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from profwidgets.views.timeline.scene import Anchor, EventKey
from profwidgets.widgets.state.runs import Narrowing
from profwidgets.widgets.state.store import Part, State

Step = int | Literal["typical", "all"]


@dataclass(frozen=True)
class Window:
    """Times count from the first chosen step, so they mean something only under the same `narrowings`."""

    first: int
    last: int
    narrowings: tuple[Narrowing, ...]


@dataclass(frozen=True)
class TimelineOptions(Part):
    """Attributes:
    ranks, detail: None leaves the choice to the view.
    frame: What is in view: a window, an event with its surroundings, or with None `step`.
    anchored_in: The step that was in view at the first anchor. From then on, later runs stay where they are.
    """

    ranks: tuple[int, ...] | None = None
    detail: str | None = None
    step: Step = "typical"
    frame: Window | EventKey | None = None
    event: EventKey | None = None
    search: str = ""
    critical_path: bool = False
    anchors: tuple[Anchor, ...] = ()
    anchored_in: Step = "all"


def showing_event(state: State, run: int, row: int) -> State:
    """Lead to a row of a run's recording: on its own rank, or if it is a collective among the ranks in view."""
    events, options = state.runs.all[run].profile.recording.events, state.part(TimelineOptions)
    event, key = events.iloc[row], EventKey.of(run, events, row)
    options = replace(options, step=_step_of_first_run(state, run, event["step"]), event=key, frame=key)
    if event["kind"] != "collective":
        needs_host_lanes = event["side"] == "host" and options.detail == "work"
        options = replace(options, ranks=(key.rank,), detail="outline" if needs_host_lanes else options.detail)
    return state.having(options, tab="timeline")


def showing_call(state: State, call: "pd.Series") -> State:
    """Lead to a row of `Comparison.calls`."""
    run = 0 if call["run"] == "base" else state.runs.candidate
    events = state.runs.all[run].profile.recording.events
    is_it = np.logical_and.reduce([events[column] == call[column] for column in ("rank", "start_ns", "lane", "name")])
    return showing_event(state, run, int(np.argmax(is_it)))


def showing_ranks(state: State, ranks: list[int], step: int | None) -> State:
    """Lead to some ranks of the run that has the focus."""
    shown: Step = "typical" if step is None else _step_of_first_run(state, state.focus, step)
    options = replace(state.part(TimelineOptions), ranks=tuple(ranks), step=shown, frame=None, event=None)
    return state.having(options, tab="timeline")


def _step_of_first_run(state: State, place: int, step: int) -> int:
    """The timeline counts in the first run's steps, and puts below each the one that is as many steps in."""
    first, own = (state.runs.all[run].chosen.steps for run in (0, place))
    return first[min(own.index(step), len(first) - 1)]
