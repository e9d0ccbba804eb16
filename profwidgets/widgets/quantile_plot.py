"""How durations are spread, in one run or several."""

import pandas as pd
import plotly.graph_objects as go
import traitlets

from profwidgets.analysis.comparison.comparison import Comparison, aligned_profiles
from profwidgets.model import prose
from profwidgets.model.profile import Profile, require_profile
from profwidgets.views import quantiles, theme
from profwidgets.views.spreads import Spreads
from profwidgets.widgets import controls
from profwidgets.widgets.base import Text, View, problem_lines, row
from profwidgets.widgets.chart import Chart
from profwidgets.widgets.code import python_for

_VIEWS = {"box": quantiles.boxes, "curve": quantiles.curves, "qq": quantiles.quantile_pairs}
_GROUPS = {"Type": "op_type", "Name": "name", "Shape": "shapes", "Rank": "rank", "Step": "step"}
_KINDS = {
    "Kernels": "kernel",
    "Collectives": "collective",
    "Collective tasks": "comm_task",
    "Copies": "copy",
    "Operators": "operator",
    "Runtime calls": "runtime",
    "Annotations": "annotation",
}
_MOST_GROUPS = 100


class QuantilePlot(View):
    """Boxes, quantile curves or a Q-Q plot of durations, for one or more profiles or the two of a `Comparison`.

    Args:
        kind: The kind of event.
        by: `op_type`, `name`, `shapes`, `rank` or `step`.
        top: How many groups to show, by total time.
        view: `box`, `curve`, or with several runs `qq`.
        log: Whether the axis of durations is logarithmic.

    Attributes:
        selection: The selected group, or None. Selecting a type and then grouping by anything else splits that type.
    """

    selection = traitlets.Union([traitlets.Unicode(), traitlets.Int()], default_value=None, allow_none=True)

    def __init__(
        self,
        *profiles: Profile | Comparison,
        kind: str = "kernel",
        by: str = "op_type",
        top: int = 8,
        view: str = "box",
        log: bool = True,
    ) -> None:
        super().__init__()
        self._profiles = [
            p for given in profiles for p in (aligned_profiles(given) if isinstance(given, Comparison) else [given])
        ]
        if not self._profiles:
            raise TypeError("QuantilePlot takes one or more profiles, or a comparison. Open a path with load first.")
        for profile in self._profiles:
            require_profile(profile, "QuantilePlot")
        self._runs = prose.distinct_names([profile.name for profile in self._profiles])
        self._spreads: dict[tuple[str, str, str | None], Spreads] = {}
        views = {"Boxes": "box", "Curves": "curve"} | ({"Q-Q": "qq"} if len(self._runs) > 1 else {})
        self._view = controls.switch(views, view)
        self._kind = controls.dropdown("", _KINDS, kind)
        self._by = controls.dropdown("by", _GROUPS, by)
        self._top = controls.number_box("top", top, 1, _MOST_GROUPS)
        self._log = controls.checkbox("log axis", log)
        self._scope = Text("note")
        self._chart = Chart()
        for control in (self._view, self._kind, self._by, self._top, self._log):
            self.on(control, self._draw)
        self.on(self, self._follow_selection, "selection")
        self._chart.on_click(self.guarded(self._select_point))
        self._draw()
        toolbar = row(self._view, self._kind, self._by, self._top, self._log)
        self.arrange(Text("warning", *problem_lines(self._profiles)), toolbar, self._scope, self._chart)

    @property
    def data(self) -> pd.DataFrame:
        """A row per `run` and group in view, with the columns of `duration_stats`."""
        return self._shown.drop(columns=["group", "quantiles_ns"])

    @property
    def figure(self) -> go.Figure:
        return self._chart.figure

    def _groups(self, kind: str, by: str, within: str | None = None) -> Spreads:
        if (kind, by, within) not in self._spreads:
            self._spreads[kind, by, within] = Spreads(self._profiles, kind, by, within)
        return self._spreads[kind, by, within]

    def _has_type(self, kind: str) -> bool:
        return self.selection in self._groups(kind, "op_type").groups

    def _follow_selection(self) -> None:
        """A type that was picked elsewhere may be of another kind, such as a collective."""
        if self._by.value == "op_type" and isinstance(self.selection, str) and not self._has_type(self._kind.value):
            self._kind.value = next(filter(self._has_type, _KINDS.values()), self._kind.value)
        self._draw()

    def _select_point(self, point: dict[str, object]) -> None:
        for value in self._shown.loc[self._shown["group"] == point["customdata"], self._by.value].tolist()[:1]:
            self.selection = None if value == self.selection else value

    def _draw(self) -> None:
        kind, by = self._kind.value, self._by.value
        is_narrowed = by != "op_type" and isinstance(self.selection, str) and self._has_type(kind)
        spreads = self._groups(kind, by, self.selection if is_narrowed else None)
        self._shown = spreads.table(self._runs, self._top.value, also=self.selection)
        outside = f"Includes {spreads.calls_outside_steps:,} calls from outside the recorded steps."
        self._scope.say(*[f"Only {self.selection}."] * is_narrowed, *[outside] * bool(spreads.calls_outside_steps))
        if self._shown.empty:
            self._chart.figure = theme.message(f"There are no {self._kind.label.lower()} in this profile.")
        else:
            draw, selected = _VIEWS[self._view.value], spreads.caption(self.selection)
            self._chart.figure = draw(self._shown, self._runs, log=self._log.value, selected=selected)

    def _title(self) -> str:
        return f"Durations of {self._kind.label.lower()} in {', '.join(self._runs)}"

    def _python(self) -> str:
        settings = {"kind": self._kind, "by": self._by, "top": self._top, "view": self._view, "log": self._log}
        arguments = ", ".join(f"{name}={control.value!r}" for name, control in settings.items())
        return python_for(
            self._profiles,
            lambda runs: f"plot = pw.QuantilePlot({runs}, {arguments})\nplot.selection = {self.selection!r}\nplot",
        )
