"""Which rank holds the job back."""

from dataclasses import replace
from typing import Any

import ipywidgets
import numpy as np
import pandas as pd
import plotly.graph_objects as go
import traitlets

from profwidgets.analysis.ranks import call_tables
from profwidgets.model.profile import Profile
from profwidgets.model.prose import brief_list
from profwidgets.surveying import Survey
from profwidgets.surveying.rank_source import RankSource
from profwidgets.views import rank_map as figures
from profwidgets.views import theme
from profwidgets.views.rank_grid import Grid
from profwidgets.views.rank_sentences import against_peer, caveats, verdict
from profwidgets.widgets import controls
from profwidgets.widgets.base import Text, View, dispose, problem_lines, row, show
from profwidgets.widgets.chart import Chart
from profwidgets.widgets.code import python_for
from profwidgets.widgets.comparison_table import ComparisonTable
from profwidgets.widgets.data_table import DataTable

_METRICS = {
    "Waiting caused": "caused_wait_ns",
    "Waiting": "wait_ns",
    "Own time": "own_ns",
    "Step time": "step_ns",
    "Compute": "compute_ns",
    "Communication": "communication_ns",
    "Exposed communication": "exposed_communication_ns",
    "Exposed copies": "exposed_copy_ns",
    "Idle": "idle_ns",
    "Device span": "span_ns",
}
_STRAGGLERS = {
    "rank": "Rank",
    "caused_wait_ns": "Waiting caused",
    "wait_ns": "Waited",
    "excess_ns": "Above peers, a step",
    "cause": "Cause",
}
_COLLECTIVES = "rank step group op_type ordinal bytes transfer_ns wait_ns late_rank members_seen group_size".split()
_SPEEDS = {"algorithm_gb_per_s": "Algorithm GB/s", "bus_gb_per_s": "Bus GB/s"}
_BANDWIDTH = {"group": "Group", "op_type": "Type", "bytes": "Size", "calls": "Calls", "transfer_ns": "Transfer"}
_LINKS = {
    "source": "From",
    "target": "To",
    "transport": "Transport",
    "bytes": "Size",
    "gb_per_s": "GB/s",
    "is_slow": "Slow",
}


class RankMap(View):
    """The slow rank in a sentence, over a heat map of ranks by steps. A click compares a rank with its median peer.

    Args:
        profile: A profile or a survey.
        metric: A column of `breakdown`, or `caused_wait_ns`, `wait_ns` or `own_ns`, the time not spent blocked.
        relative: Colour by the difference from each step's median rank.

    Attributes:
        selection: The selected `(rank, step)`, with None for all steps; or None. A rank alone can be set too.
        comparison: The `ComparisonTable` of the selection, or None.
    """

    selection = traitlets.Any(None, allow_none=True)

    def __init__(self, profile: Profile | Survey, *, metric: str = "caused_wait_ns", relative: bool = False) -> None:
        super().__init__()
        self._source = RankSource(profile, "RankMap")
        self._job = self._source.job
        self._table = self._source.breakdown.merge(self._job.steps, on=["rank", "step"])
        self._links = call_tables.link_table(self._job.digest.tables["links"], self._job.calls, self._job.digest.setups)
        self.comparison: ComparisonTable | None = None
        self._metric = controls.dropdown("", _METRICS, metric)
        self._relative = controls.checkbox("against the median rank", relative)
        self._ranks = controls.text_box("Ranks", "all", "12em")
        by_slowness = self._links.groupby("group")["is_slow"].sum().sort_values(ascending=False, kind="stable")
        self._group = controls.dropdown("Group", by_slowness.index.tolist())
        self._has_peers = len(self._source.ranks) > 1
        tabs = ["Stragglers", "Comparison"] * self._has_peers + ["Collectives", "Bandwidth"]
        tabs += ["Links"] * bool(len(self._links))
        self._tabs, self._note, self._tab_note = controls.tabs(tabs), Text("note"), Text("note")
        self._chart, self._tab_chart = Chart(displayModeBar=False, doubleClick="autosize"), Chart()
        self._rows, self._holder, self._finding = DataTable(self, page_size=8), ipywidgets.VBox(), Text("subheading")
        for control in (self._metric, self._relative, self._ranks):
            self.on(control, self._draw)
        for control in (self._tabs, self._group):
            self.on(control, self._show_tab)
        self.on(self, self._follow_selection, "selection")
        self.on(self._rows, self._follow_row, "selected")
        self._chart.on_click(self.guarded(self._select_cell))
        self._chart.on_relayout(self.guarded(self._follow_zoom))
        self._draw()
        self._show_tab()
        toolbar = row(self._metric, *[self._relative, self._ranks] * self._has_peers)
        warnings = Text("warning", *caveats(self._job), *problem_lines([self._source.run]))
        tab = self._tab_note, row(self._group), self._tab_chart, self._rows, self._holder
        self.arrange(Text("headline", self._title()), warnings, toolbar, self._note, self._chart, self._tabs, *tab)

    @property
    def data(self) -> pd.DataFrame:
        """A row per `rank` in view and `step`: the breakdown, `own_ns`, `wait_ns` and `caused_wait_ns`."""
        return self._table[self._table["rank"].isin(self._ranks_in_view())].reset_index(drop=True)

    @property
    def figure(self) -> go.Figure:
        return self._chart.figure

    @traitlets.validate("selection")
    def _known_cell(self, proposal: Any) -> tuple[int, int | None] | None:
        if (given := proposal["value"]) is None:
            return None
        rank, step = given if isinstance(given, tuple | list) else (given, None)
        if rank not in self._source.ranks:
            raise ValueError(f"There is no rank {rank!r}. Choose from: {brief_list(self._source.ranks)}.")
        if step is not None and step not in (steps := self._table["step"][self._table["rank"] == rank].tolist()):
            raise ValueError(f"Rank {rank} has no step {step!r}. Choose from: {brief_list(steps)}.")
        return int(rank), None if step is None else int(step)

    def _ranks_in_view(self) -> list[int]:
        return controls.parse_numbers(self._ranks.value, self._source.ranks) or self._source.ranks

    def _draw(self) -> None:
        self._grid = grid = Grid.of(self._table, self._metric.value, self._ranks_in_view())
        if not grid.values.size:
            self._chart.figure = theme.message("These ranks have no step.")
            return
        ranks, steps = len(grid.row_ranks[0]), len(grid.column_steps[0])
        held = " and ".join([f"{ranks} ranks"] * (ranks > 1) + [f"{steps} steps"] * (steps > 1))
        thinned = f"A cell holds {held}, and shows the one furthest from the median. " if held else ""
        hint = "Click a cell to compare that rank with its median peer." * self._has_peers
        self._note.say(*filter(None, [thinned + hint + " Drag to zoom." * (ranks > 1)]))
        named = self._job.stragglers.query("is_straggler")["rank"].tolist()
        self._chart.figure = figures.heat_map(
            grid, self._metric.label, relative=self._relative.value, stragglers=named, selected=self.selection
        )

    def _follow_zoom(self, changes: dict[str, Any]) -> None:
        if "yaxis.range[0]" in changes and "yaxis.range[1]" in changes:
            rows = self._grid.row_ranks
            first, last = sorted(
                int(np.clip(round(changes[f"yaxis.range[{end}]"]), 0, len(rows) - 1)) for end in (0, 1)
            )
            self._ranks.value = f"{rows[first][0]}-{rows[last][-1]}"
        elif changes.get("yaxis.autorange"):
            self._ranks.value = ""

    def _select_cell(self, point: dict[str, Any]) -> None:
        cell = round(point["y"]), round(point["x"])
        if self._grid.ranks[cell] >= 0:
            self.selection = self._grid.ranks[cell], self._grid.steps[cell]

    def _follow_row(self) -> None:
        if self._tabs.value == "Stragglers" and self._rows.selected is not None:
            self.selection = self._rows.frame["rank"].iloc[self._rows.selected]

    def _follow_selection(self) -> None:
        self._draw()
        former, self.comparison, self._holder.children = self.comparison, None, []
        if former is not None:
            dispose(former)
        if self.selection is not None and (peer := self._job.median_peer(*self.selection)) is not None:
            rank, step = self.selection
            both = self._source.load(sorted([peer, rank]))
            runs = (replace(both.select(ranks=one, steps=step), name=f"rank {one}") for one in (peer, rank))
            self.comparison = ComparisonTable(*runs)._without_header()
            show(self.comparison._show_code, False)
            self._finding.say(against_peer(rank, peer, self.comparison.comparison.causes))
            self._holder.children = [self._finding, self.comparison]
        if self._has_peers:
            self._tabs.value = "Stragglers" if self.selection is None else "Comparison"
        self._show_tab()

    def _show_tab(self) -> None:
        tab, job = self._tabs.value, self._job
        calls, figure, note = job.calls[job.counted], None, ""
        if tab == "Stragglers":
            self._rows.show(job.stragglers, columns=_STRAGGLERS, bar="caused_wait_ns", name="stragglers")
        elif tab == "Comparison":
            note = self._comparison_note()
        elif tab == "Collectives":
            table = call_tables.collective_table(calls).sort_values("wait_ns", ascending=False, ignore_index=True)
            self._rows.show(table, columns=_COLLECTIVES, bar="wait_ns", name="collectives", empty="No collectives.")
        elif tab == "Bandwidth":
            table, columns = (
                call_tables.bandwidth_table(calls, job.digest.setups),
                _BANDWIDTH | _SPEEDS | {"basis": "Basis"},
            )
            self._rows.show(table, columns=columns, name="bandwidth", empty="No collective has a recorded size.")
            figure = figures.bandwidth_curves(table) if len(table) else None
        else:
            table = self._links[self._links["group"] == self._group.value].sort_values("gb_per_s", ignore_index=True)
            self._rows.show(table, columns=_LINKS, name="links")
            slow = int(table["is_slow"].sum())
            figure, note = figures.link_map(table), f"Slow links are framed: {slow}." if slow else "No link is slow."
        self._tab_note.say(*filter(None, [note]))
        if figure is not None:
            self._tab_chart.figure = figure
        shown = {self._tab_chart: figure is not None, self._group: tab == "Links", self._holder: tab == "Comparison"}
        for part, is_shown in (shown | {self._rows: tab != "Comparison"}).items():
            show(part, is_shown)

    def _comparison_note(self) -> str:
        if self.selection is None:
            return "Click a cell of the map, or a row of the stragglers."
        rank, step = self.selection
        when = "all steps" if step is None else f"step {step}"
        if self.comparison is None:
            return f"No other rank has {when} to compare rank {rank} with."
        return f"In {when}. The base is {self.comparison.comparison.base.name}, and the candidate rank {rank}."

    def _title(self) -> str:
        return verdict(self._job)

    def _preview(self) -> pd.DataFrame:
        return self._job.stragglers

    def _python(self) -> str:
        options = f"metric={self._metric.value!r}, relative={self._relative.value}"
        return python_for(
            [self._source.run],
            lambda run: f"ranks = pw.RankMap({run}, {options})\nranks.selection = {self.selection!r}\nranks",
        )
