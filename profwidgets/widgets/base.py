"""What every view shares: the style sheet, errors shown in place, and a fallback for viewers without a kernel."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anywidget
import ipywidgets
import pandas as pd
import traitlets

from profwidgets.model.profile import Profile
from profwidgets.views import markup

if TYPE_CHECKING:
    from profwidgets.surveying import Survey

STATIC = Path(__file__).parent / "static"


def static(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


class _StyleSheet(anywidget.AnyWidget):  # type: ignore[misc]
    _esm = "export default {};"
    _css = static("view.css")


class Text(ipywidgets.HTML):  # type: ignore[misc]
    """Lines of plain text, hidden while there are none. `style` is a class of view.css less its `pw-`."""

    def __init__(self, style: str, *lines: str) -> None:
        super().__init__()
        self._dom_classes = ("pw-text", f"pw-{style}")
        self.say(*lines)

    def say(self, *lines: str) -> None:
        # The classes keep MathJax from reading a `$` in a name as a formula.
        self.value = "".join(f'<div class="tex2jax_ignore mathjax_ignore">{escape(line)}</div>' for line in lines)
        show(self, bool(lines))


def show(widget: ipywidgets.Widget, is_shown: bool) -> None:
    widget.layout.display = None if is_shown else "none"


def dispose(widget: ipywidgets.Widget) -> None:
    """Close a widget and all within it. ipywidgets holds on to every open one, and so to the tables behind it."""
    for child in getattr(widget, "children", ()):
        dispose(child)
    widget.close()


def row(*widgets: ipywidgets.Widget) -> ipywidgets.HBox:
    """Return a line of controls that wraps when the page is narrow."""
    return ipywidgets.HBox(widgets).add_class("pw-row")


def problem_lines(profiles: Iterable["Profile | Survey"]) -> list[str]:
    """Return what a view must say about its input."""
    lines = [str(problem) for profile in profiles for problem in profile.problems]
    return lines if len(lines) <= 4 else [*lines[:3], f"… and {len(lines) - 3} more; see the profile's .problems."]


class View(ipywidgets.VBox):  # type: ignore[misc]
    """A subclass calls `super().__init__()`, wires its parts with `on` or `guarded`, and calls `arrange`."""

    def __init__(self) -> None:
        super().__init__()
        self.add_class("pw-view")
        self._error = Text("error")
        self._code = Text("code")
        self._show_code = ipywidgets.ToggleButton(description="Python", tooltip="Show the code that makes this view")
        self._show_code.add_class("pw-quiet-button")
        self._work_depth = 0
        self.on(self._show_code, lambda: None)

    @property
    def data(self) -> pd.DataFrame:
        """The DataFrame that the view shows now."""
        raise NotImplementedError

    def _python(self) -> str:
        """Return the code that reproduces the view as it is now; if empty, the view offers none."""
        return ""

    def _title(self) -> str:
        return type(self).__name__

    def arrange(self, *parts: ipywidgets.Widget) -> None:
        footer = [self._show_code, self._code] if self._python() else []
        self.children = [_StyleSheet().add_class("pw-hidden"), self._error, *parts, *footer]

    def on(self, control: traitlets.HasTraits, action: Callable[[], object], trait: str = "value") -> None:
        """Run `action` whenever the control's value changes."""
        control.observe(self.guarded(lambda _: action()), names=trait)

    def guarded(self, callback: Callable[..., object]) -> Callable[..., None]:
        """Wrap a callback so that the view shows that it is busy, and shows its error, which Jupyter would hide."""

        def run(*arguments: Any) -> None:
            with self._working():
                callback(*arguments)

        return run

    @contextmanager
    def _working(self) -> Iterator[None]:
        self._work_depth += 1
        if self._work_depth == 1:
            self._error.say()
            self.add_class("pw-busy")
        try:
            yield
            self._code.say(*[self._python()] if self._show_code.value else [])
        except Exception as error:
            logging.getLogger("profwidgets").debug("A view's callback failed", exc_info=True)
            self._error.say(str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}")
        finally:
            self._work_depth -= 1
            if not self._work_depth:
                self.remove_class("pw-busy")

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        fallback = {"text/plain": repr(self), "text/html": markup.summary_html(self._title(), frame=self._preview())}
        return {**super()._repr_mimebundle_(**options), **fallback}

    def _preview(self) -> pd.DataFrame:
        """The table that stands in for the view in a saved notebook."""
        return self.data.iloc[:, :10]

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"
