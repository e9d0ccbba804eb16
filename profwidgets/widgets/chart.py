"""A plotly figure in a notebook."""

import gzip
from collections.abc import Callable
from functools import cache
from typing import Any

import anywidget
import plotly.graph_objects as go
import plotly.offline
import traitlets

from profwidgets.views import theme
from profwidgets.widgets.parts import static


@cache
def _packed_library() -> bytes:
    return gzip.compress(plotly.offline.get_plotlyjs().encode(), compresslevel=3)


class Chart(anywidget.AnyWidget):  # type: ignore[misc]
    """Set `figure` to draw. A zoom outlasts the next figure if both have the same `layout.uirevision`.

    A page asks once for plotly.js. As a widget's state, its 5 MB would hold up every reload and be saved in notebooks.
    """

    _esm = theme.drawing_script() + static("chart.js")
    _library_version = traitlets.Unicode(plotly.offline.get_plotlyjs_version()).tag(sync=True)
    _spec = traitlets.Unicode("{}").tag(sync=True)
    _config = traitlets.Dict().tag(sync=True)

    def __init__(self, *, zooms: bool = False, **config: Any) -> None:
        """A chart that `zooms` does so by a drag, and back by a double-click. `config` adds to plotly.js's own."""
        super().__init__(_config=config if zooms else {"doubleClick": False, "displayModeBar": False, **config})
        self._figure = theme.figure()
        self._on("library", lambda _: self.send({"type": "library"}, [_packed_library()]))

    @property
    def figure(self) -> go.Figure:
        return self._figure

    @figure.setter
    def figure(self, figure: go.Figure) -> None:
        self._figure, self._spec = figure, figure.to_json()

    def redraw(self) -> None:
        """Undo what the user did to the chart in the browser, which the same figure again would not."""
        self.send({"type": "redraw"})

    def on_click(self, callback: Callable[[dict[str, Any]], object]) -> None:
        """Call back with the clicked point's `customdata` (else its trace's first), `x`, `y` and `trace`."""
        self._on("click", lambda message: callback(message["point"]))

    def on_relayout(self, callback: Callable[[dict[str, Any]], object]) -> None:
        """Call back after a zoom or pan with plotly's changes, such as `xaxis.range[0]` or `xaxis.autorange`."""
        self._on("relayout", lambda message: callback(message["changes"]))

    def _on(self, kind: str, callback: Callable[[dict[str, Any]], object]) -> None:
        self.on_msg(lambda _, message, __: message["type"] == kind and callback(message))
