"""Two runs side by side: the answer, the waterfall of causes, and a tab per table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import traitlets

from profwidgets.analysis.breakdown import has_times, mean_times
from profwidgets.analysis.comparison.comparison import TABLES, Comparison, aligned_profiles
from profwidgets.model.profile import Profile, require_profile
from profwidgets.views import causes as figures
from profwidgets.views.comparison_layouts import NOTES, layout
from profwidgets.widgets import controls
from profwidgets.widgets.base import Text, View, show
from profwidgets.widgets.chart import Chart
from profwidgets.widgets.code import python_for
from profwidgets.widgets.data_table import DataTable
from profwidgets.widgets.drill_down import DrillDown
from profwidgets.widgets.runs_header import RunsHeader

_NAME_COLUMNS = ("task", "op_type", "name", "module", "metric", "candidate_name", "base_name")


class ComparisonTable(View):
    """Show a `Comparison`; or compare profiles, each of the later ones against the first.

    Args:
        table: The tab to open: `causes`, `overview`, `kernels`, `communication`, `operators`, `modules`,
            `runtime`, `memory` or `sequence`.
        name_map, match_shapes: As for `compare`, where profiles are given.

    Attributes:
        selection: The name in the selected row, or None. Setting a name that this tab lacks opens a tab that has it.
        table: The open tab.
        comparison: The `Comparison` in view, of the chosen ranks and steps.
    """

    selection = traitlets.Unicode(None, allow_none=True)
    table = traitlets.Enum(TABLES, "causes")
    comparison = traitlets.Instance(Comparison)

    def __init__(
        self,
        *runs: Comparison | Profile,
        table: str | None = None,
        name_map: Mapping[str, str] | None = None,
        match_shapes: bool = False,
    ) -> None:
        super().__init__()
        self.comparison, profiles = _first_comparison(runs, name_map, match_shapes)
        self._header, self._note, self._is_filling = RunsHeader(self, profiles, self.comparison), Text("note"), False
        first_tab = "causes" if all(map(has_times, profiles)) else "kernels"
        tabs = controls.tabs({name.capitalize(): name for name in TABLES}, table or first_tab)
        self._series, self._chart, self._rows, self._drill_down = Chart(), Chart(), DataTable(self), DrillDown(self)
        traitlets.link((tabs, "value"), (self, "table"))
        for details in (self._drill_down.shapes, self._drill_down.calls):
            traitlets.link((self._rows, "unit"), (details, "unit"))
        self.on(self, self._show_table, "table")
        self.on(self, self._follow_selection, "selection")
        self.on(self._rows, self._follow_row, "selected")
        self.on(self._header, self._show_comparison, "revision")
        self._chart.on_click(self.guarded(self._select_bar))
        self._series.on_click(self.guarded(self._select_run))
        self._show_comparison()
        self.arrange(self._header, self._series, tabs, self._note, self._chart, self._rows, self._drill_down)

    @classmethod
    def _below(cls, header: RunsHeader) -> "ComparisonTable":
        """Return the tables of what is chosen in another view's header."""
        table = cls(*header.chosen) if len(header.chosen) > 2 else cls(header.comparison)  # type: ignore[arg-type]
        table._header.candidate.value = header.candidate.value
        table._header.candidate.observe(lambda change: setattr(header.candidate, "value", change.new), "value")
        return table._without_header()

    def _without_header(self) -> "ComparisonTable":
        show(self._header, False)
        return self

    @property
    def data(self) -> pd.DataFrame:
        """The open table, as it is searched and sorted."""
        return self._rows.data

    @property
    def figure(self) -> go.Figure:
        """The waterfall of causes; on the overview tab, the parts of each run's step."""
        return self._chart.figure if self.table in ("causes", "overview") else figures.waterfall(self.comparison.causes)

    def link(self, view: View) -> None:
        """Keep `selection` the same here and in another view, such as a `QuantilePlot`."""
        view.selection = self.selection
        traitlets.dlink((self, "selection"), (view, "selection"))
        view.observe(self._adopt_selection, "selection")

    def _adopt_selection(self, change: Any) -> None:
        if not isinstance(change.new, int):  # a rank or a step names no row
            self.selection = change.new

    def _select_run(self, point: dict[str, Any]) -> None:
        self._header.candidate.value = point["customdata"] or self._header.candidate.value

    def _show_comparison(self) -> None:
        self.comparison, runs = self._header.comparison or self.comparison, self._header.chosen
        show(self._series, is_series := len(runs) > 2 and all(map(has_times, runs)))
        if is_series:
            means = mean_times(runs, self._header.names)
            self._series.figure = figures.step_parts(means, selected=self._header.candidate.value)
        self._show_table()

    def _show_table(self) -> None:
        self._is_filling = True
        try:
            show(self._chart, False)
            self._rows.show(pd.DataFrame(), empty="")
            table = getattr(self.comparison, self.table)
            hint = " Click a row for the calls behind it." * (self.table not in ("overview", "memory"))
            self._note.say(*[NOTES[self.table] + hint] if len(table) else [])
            self._rows.show(table, **layout(self.table, table))
            self._rows.selected = _row_named(table, self.selection)
        finally:
            self._is_filling = False
        self._show_details()

    def _follow_row(self) -> None:
        if not self._is_filling:
            place = self._rows.selected
            self.selection = None if place is None else _names_of(self._rows.frame).iloc[place]
            self._show_details()

    def _follow_selection(self) -> None:
        place, table = self._rows.selected, self._rows.frame
        if place is not None and _names_of(table).iloc[place] == self.selection:
            return
        if self.selection is not None and _row_named(table, self.selection) is None:
            having = (
                t
                for t in ("kernels", "communication", "operators", "runtime")
                if _row_named(getattr(self.comparison, t), self.selection) is not None
            )
            self.table = next(having, self.table)
        self._is_filling = True
        self._rows.selected = _row_named(self._rows.frame, self.selection)
        self._is_filling = False
        self._show_details()

    def _select_bar(self, point: dict[str, Any]) -> None:
        if self.table == "causes" and point["customdata"] is not None:
            self._rows.selected = point["customdata"]

    def _show_details(self) -> None:
        place, table = self._rows.selected, self._rows.frame
        if self.table == "causes":
            self._chart.figure = figures.waterfall(table, selected=place)
        elif self.table == "overview":
            names = [self._header.names[run] for run in (0, self._header.candidate.value)]
            self._chart.figure = figures.step_parts(mean_times(aligned_profiles(self.comparison), names))
        show(self._chart, self.table in ("causes", "overview"))
        self._drill_down.explain(self.comparison, self.table, None if place is None else table.iloc[place].to_dict())

    def _title(self) -> str:
        return self.comparison.summary

    def _preview(self) -> pd.DataFrame:
        return self.data[list(layout(self.table, self.data)["columns"])]

    def _python(self) -> str:
        options = "".join(
            f", {key}={value!r}" for key in ("name_map", "match_shapes") if (value := getattr(self.comparison, key))
        )
        view = f"table = pw.ComparisonTable(diff, table={self.table!r})\ntable.selection = {self.selection!r}\ntable"
        return python_for(
            [self.comparison.base, self.comparison.candidate],
            lambda runs: f"diff = pw.compare({runs}{options})\n{view}",
        )


def _first_comparison(
    runs: tuple[Comparison | Profile, ...], name_map: Mapping[str, str] | None, match_shapes: bool
) -> tuple[Comparison, list[Profile]]:
    profiles = [run for run in runs if isinstance(run, Profile)]
    if len(runs) == 1 and isinstance(runs[0], Comparison) and not (name_map or match_shapes):
        return runs[0], [runs[0].base, runs[0].candidate]
    if len(profiles) == len(runs) > 1:
        return Comparison(*profiles[:2], name_map=name_map, match_shapes=match_shapes), profiles
    for run in runs:
        if not isinstance(run, Comparison):
            require_profile(run, "ComparisonTable")
    raise TypeError("ComparisonTable takes the result of compare alone, or two or more profiles and compare's options.")


def _names_of(table: pd.DataFrame) -> pd.Series:
    names = pd.Series("", index=table.index, dtype="str")
    for column in reversed([column for column in _NAME_COLUMNS if column in table]):
        names = table[column].where(table[column] != "", names)
    return names


def _row_named(table: pd.DataFrame, name: str | None) -> int | None:
    places = np.flatnonzero(_names_of(table) == name)
    return int(places[0]) if len(places) else None
