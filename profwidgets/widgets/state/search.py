"""A search box that follows the selected type, and selects a type that is typed into it."""

from profwidgets.widgets.state.store import State
from profwidgets.widgets.state.things import UNKNOWN, Thing


def search_text(state: State, typed: str) -> str:
    return state.selected_type.name if state.selected_type else typed


def searched(state: State, text: str) -> tuple[Thing | None, str]:
    """Return what is selected once `text` is entered, and the text that is the view's own."""
    thing = state.runs.types.named(text)
    if text and thing.kind != UNKNOWN:
        return thing, ""
    return None if state.selected_type else state.selected, text
