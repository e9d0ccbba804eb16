"""All views of one run or several, with one choice of ranks, steps and operator."""

from collections.abc import Callable
from typing import Any

import ipywidgets
import pandas as pd
import plotly.graph_objects as go
import traitlets

from profwidgets.analysis.breakdown import has_times
from profwidgets.analysis.comparison import Comparison
from profwidgets.analysis.fusion import fuse, infer_graph
from profwidgets.model import labels
from profwidgets.model.profile import Profile, require_profile
from profwidgets.widgets import controls
from profwidgets.widgets.base import Text, View, dispose, row, show
from profwidgets.widgets.cluster_dag import ClusterDag
from profwidgets.widgets.comparison_table import ComparisonTable
from profwidgets.widgets.findings_view import FindingsView
from profwidgets.widgets.opener import Opener
from profwidgets.widgets.quantile_plot import QuantilePlot
from profwidgets.widgets.rank_map import RankMap
from profwidgets.widgets.runs_header import RunsHeader
from profwidgets.widgets.timeline import Timeline
from profwidgets.widgets.what_if import WhatIf

_TABS = {
    "Findings": "findings",
    "Comparison": "comparison",
    "Quantiles": "quantiles",
    "Ranks": "ranks",
    "Timeline": "timeline",
    "Fusion": "fusion",
    "What if": "what_if",
}
_OF_ONE_RUN: dict[str, Callable[[Profile], View]] = {
    "findings": FindingsView,
    "ranks": lambda profile: RankMap(profile) if len(profile.ranks) > 1 else RankMap(profile, metric="step_ns"),
    "fusion": lambda profile: ClusterDag(fuse(infer_graph(profile))),
    "what_if": WhatIf,
}
_OPERATOR_TRAITS = {
    "comparison": "selection",
    "quantiles": "selection",
    "timeline": "search",
    "fusion": "search",
    "what_if": "selection",
}


class Explorer(View):
    """What `explore` returns.

    Attributes:
        tab: `findings`, `comparison` (with two runs or more), `quantiles`, `ranks`, `timeline`, `fusion` or `what_if`.
        selection: The operator type that all views share, or None.
    """

    tab = traitlets.Enum(list(_TABS.values()), "findings")
    selection = traitlets.Unicode(None, allow_none=True)

    def __init__(self, *profiles: Profile) -> None:
        super().__init__()
        for profile in profiles:
            require_profile(profile, "explore")
        self._views: dict[str, View] = {}
        self._header: RunsHeader | None = None
        self._holder, self._is_sharing = ipywidgets.VBox(), False
        self._body = ipywidgets.VBox([] if profiles else [Opener(self, self._open)])
        self.on(self, self._show_tab, "tab")
        self.on(self, self._share_selection, "selection")
        if profiles:
            self._open(list(profiles))
        self.arrange(self._body)

    @property
    def view(self) -> View | None:
        """The widget in the open tab."""
        return self._views.get(self.tab)

    @property
    def data(self) -> pd.DataFrame:
        return self.view.data if self.view else pd.DataFrame()

    @property
    def figure(self) -> go.Figure | None:
        return self.view.figure if self.view else None

    def _open(self, profiles: list[Profile]) -> None:
        self._header = header = RunsHeader(self, profiles, Comparison(*profiles[:2]) if len(profiles) > 1 else None)
        offered = {label: tab for label, tab in _TABS.items() if header.comparison or tab != "comparison"}
        self._tabs = controls.tabs(offered).add_class("pw-main-tabs")
        self._run = controls.dropdown(
            "Of the run", {name: run for run, name in enumerate(header.names)}, len(profiles) - 1
        )
        self._chosen, self._clear = Text("note"), controls.button("Clear")
        self._clear.on_click(lambda _: setattr(self, "selection", None))
        self.on(self._tabs, lambda: setattr(self, "tab", self._tabs.value))
        self.on(header, lambda: self._forget(*self._views), "revision")
        self.on(self._run, lambda: self._forget(*_OF_ONE_RUN))
        self._body.children = [header, self._tabs, row(self._run, self._chosen, self._clear), self._holder]
        if not all(map(has_times, profiles)):
            self.tab = "quantiles"
        self.guarded(self._show_tab)()

    def _forget(self, *tabs: str) -> None:
        self._holder.children = []
        for tab in self._views.keys() & set(tabs):
            dispose(self._views.pop(tab))
        self._show_tab()

    def _show_tab(self) -> None:
        if self._header is None:
            return
        if self.tab == "comparison" and self._header.comparison is None:
            self.tab = self._tabs.value
            raise ValueError("A comparison needs two runs: pw.explore(base, candidate).")
        self._tabs.value = self.tab
        show(self._run, len(self._header.chosen) > 1 and self.tab in _OF_ONE_RUN)
        if self.tab not in self._views:
            self._holder.children = [Text("note", "Working…")]
            try:
                self._views[self.tab] = self._linked(self._build(self._header))
            finally:
                self._holder.children = []
        self._holder.children = [self._views[self.tab]]
        self._share_selection()

    def _build(self, header: RunsHeader) -> View:
        if self.tab in _OF_ONE_RUN:
            return _OF_ONE_RUN[self.tab](header.chosen[self._run.value])
        if self.tab == "timeline":
            return Timeline(*header.chosen)
        if self.tab == "quantiles":
            return (
                QuantilePlot(header.comparison)
                if header.comparison and len(header.chosen) == 2
                else QuantilePlot(*header.chosen)
            )
        return ComparisonTable._below(header)

    def _linked(self, view: View) -> View:
        if view.has_trait(trait := _OPERATOR_TRAITS.get(self.tab, "")):
            view.observe(self._adopt_selection, trait)
        return view

    def _adopt_selection(self, change: Any) -> None:
        if not self._is_sharing and (not change.new or self._is_operator(change.new)):
            self.selection = change.new or None

    def _is_operator(self, name: object) -> bool:
        """A view's selection can also be a module, a rank or a part of a step, which mean nothing to the others."""
        assert self._header
        known = [labels.split(profile.recording.events["op_type"])[1] for profile in self._header.chosen]
        if self._header.comparison:
            known.append(self._header.comparison.kernels["op_type"].tolist())
        return any(name in names for names in known)

    def _share_selection(self) -> None:
        if self._header is None:
            return
        self._chosen.say(*[f"Selected in all views: {self.selection}"] if self.selection else [])
        show(self._clear, self.selection is not None)
        if self.view and self.view.has_trait(trait := _OPERATOR_TRAITS.get(self.tab, "")):
            held = getattr(self.view, trait)
            self._is_sharing = True
            try:
                if self.selection or self._is_operator(held):
                    setattr(self.view, trait, self.selection or self.view.trait_defaults(trait))
            finally:
                self._is_sharing = False

    def _title(self) -> str:
        return self._header.headline if self._header else "Run this cell to open a profile."

    def _preview(self) -> pd.DataFrame:
        return self.view._preview() if self.view else self.data


def explore(*profiles: Profile) -> Explorer:
    """Show every view of one run, or of several against the first. With none, offer samples, a path and an upload."""
    return Explorer(*profiles)
