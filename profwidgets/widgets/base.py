"""What every view adds to a panel: its data, its Python, and a fallback for viewers without a kernel."""

from typing import Any, Self

import anywidget
import ipywidgets
import pandas as pd
import plotly.graph_objects as go
import traitlets

from profwidgets.model.profile import Profile
from profwidgets.surveying import Survey
from profwidgets.views import markup
from profwidgets.widgets.panel import Panel
from profwidgets.widgets.parts import problem_lines, show, static, warnings_within
from profwidgets.widgets.state.store import State, Store

_PREVIEW_COLUMNS = 10  # GitHub's page holds about so many


class _Page(anywidget.AnyWidget):  # type: ignore[misc]
    _esm = static("view.js")
    _css = static("view.css")


class _Code(anywidget.AnyWidget):  # type: ignore[misc]
    _esm = static("code.js")
    text = traitlets.Unicode().tag(sync=True)


class View(Panel):
    """A subclass's `__init__` only turns its arguments into a state. The explorer makes it with `_within`."""

    def __init__(self, state: State) -> None:
        self._attach(Store(state), is_tab=False)
        self._catch_up()
        if self._failure:
            raise self._failure

    @classmethod
    def _within(cls, store: Store) -> Self:
        """Return a view of a store whose runs another view introduces. It is drawn at its first `_catch_up`."""
        view = cls.__new__(cls)
        view._attach(store, is_tab=True)
        return view

    def _attach(self, store: Store, *, is_tab: bool) -> None:
        self._is_tab = is_tab
        Panel.__init__(self, store)
        self.add_class("pw-view")
        self._code = _Code().add_class("pw-sheet")
        self._show_code = ipywidgets.ToggleButton(description="Python", tooltip="Show the code that makes this view")
        self._show_code.add_class("pw-quiet-button").add_class("pw-once")
        self._bind(self._code, lambda: self._python() if self._show_code.value else "", None, "text")
        self.on(self._show_code, lambda: show(self._code, self._show_code.value))
        show(self._code, False)
        self._body.children = [*self._body.children, self._show_code, self._code]
        if not is_tab:
            self._page = _Page().add_class("pw-hidden")
            self.children = [self._page, *self.children]

    @property
    def data(self) -> pd.DataFrame:
        """The DataFrame that the view shows now."""
        self._require_drawn()
        return self._data()

    @property
    def figure(self) -> go.Figure:
        """The view's main figure."""
        self._require_drawn()
        return self._figure()

    def _data(self) -> pd.DataFrame:
        raise NotImplementedError

    def _figure(self) -> go.Figure:
        raise NotImplementedError

    def _python(self) -> str:
        """Return the code that gives the same `data`."""
        raise NotImplementedError

    def _title(self) -> str:
        return type(self).__name__

    def _preview(self) -> pd.DataFrame:
        """The table that stands in for the view in a saved notebook."""
        return self.data.iloc[:, :_PREVIEW_COLUMNS]

    def _require_drawn(self) -> None:
        self._finish()
        if self._failure:
            raise self._failure

    def _problems(self, *runs: Profile | Survey) -> list[str]:
        """Return what was wrong with the input, unless the header above says it."""
        return [] if self._is_tab else problem_lines(runs)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        if self._is_working:
            title, preview = self._state.runs.outline, pd.DataFrame()
        else:
            title, preview = self._title(), self._preview()
        warnings = [f"⚠ {line}" for line in warnings_within(self)]
        fallback = {"text/plain": repr(self), "text/html": markup.summary_html(title, warnings, preview)}
        return {**super()._repr_mimebundle_(**options), **fallback}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"
