"""The way from a change to its place in the call tree."""

from dataclasses import dataclass, replace

from profwidgets.widgets.state.store import Part, State
from profwidgets.widgets.state.things import Thing

CHANGE, PLACE = "change", "place"
"""The kinds of thing: a change is named by its text, and a place by its path."""


@dataclass(frozen=True)
class TreeOptions(Part):
    """`top` is the path that the flame graph is zoomed to."""

    measure: str = "step_ns"
    top: str = ""


def change_to_show(state: State) -> Thing | None:
    """Return the selected change, or else the largest, of those that have a place."""
    comparison = state.runs.comparison
    if comparison is None or not comparison._has_times:
        return None
    located = [Thing(CHANGE, text) for text, where in comparison.changes[["text", "where"]].values if where]
    return state.selected if state.selected in located else next(iter(located), None)


def showing_change(state: State) -> State:
    return state.having(replace(state.part(TreeOptions), top=""), selected=change_to_show(state), tab="code")
