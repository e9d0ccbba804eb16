"""A plotly figure in a notebook. plotly.js travels once per kernel, not once per figure."""

from collections.abc import Callable
from typing import Any, ClassVar

import anywidget
import ipywidgets
import plotly.graph_objects as go
import plotly.offline
import traitlets

from profwidgets.views import theme
from profwidgets.widgets.base import static


class _PlotlyLibrary(ipywidgets.Widget):  # type: ignore[misc]
    source = traitlets.Unicode().tag(sync=True)
    _shared: ClassVar["_PlotlyLibrary | None"] = None

    @classmethod
    def shared(cls) -> "_PlotlyLibrary":
        if cls._shared is None or cls._shared.comm is None:
            cls._shared = cls(source=plotly.offline.get_plotlyjs())
        return cls._shared


class Chart(anywidget.AnyWidget):  # type: ignore[misc]
    """Set `figure` to draw. A zoom outlasts the next figure if both have the same `layout.uirevision`."""

    _esm = theme.drawing_script() + static("chart.js")
    _library = traitlets.Unicode().tag(sync=True)
    _spec = traitlets.Unicode("{}").tag(sync=True)
    _config = traitlets.Dict().tag(sync=True)

    def __init__(self, **config: Any) -> None:
        """`config` adds to plotly.js's own, as in `scrollZoom=True`."""
        super().__init__(_library=_PlotlyLibrary.shared().model_id, _config=config)
        self._figure = theme.figure()

    @property
    def figure(self) -> go.Figure:
        return self._figure

    @figure.setter
    def figure(self, figure: go.Figure) -> None:
        self._figure, self._spec = figure, figure.to_json()

    def on_click(self, callback: Callable[[dict[str, Any]], object]) -> None:
        """Call back with the clicked point's `customdata` (else its trace's first), `x`, `y` and `trace`."""
        self.on_msg(lambda _, message, __: message["type"] == "click" and callback(message["point"]))

    def on_relayout(self, callback: Callable[[dict[str, Any]], object]) -> None:
        """Call back after a zoom or pan with plotly's changes, such as `xaxis.range[0]` or `xaxis.autorange`."""
        self.on_msg(lambda _, message, __: message["type"] == "relayout" and callback(message["changes"]))
