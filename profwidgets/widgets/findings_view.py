"""What could be gained in a run, largest first."""

from collections.abc import Callable
from functools import partial

import ipywidgets
import pandas as pd
import plotly.graph_objects as go

from profwidgets.analysis.breakdown import mean_times
from profwidgets.analysis.findings import Finding, ranked_findings, table_of
from profwidgets.analysis.findings.budget import budget_of
from profwidgets.model.units import format_share, format_time
from profwidgets.views import budget_bar
from profwidgets.views.causes import step_parts
from profwidgets.widgets import code, controls
from profwidgets.widgets.base import View
from profwidgets.widgets.chart import Chart
from profwidgets.widgets.parts import Text, replace_children, row, show
from profwidgets.widgets.state.device import DeviceOptions
from profwidgets.widgets.state.leads import leads_of
from profwidgets.widgets.state.store import State

_NOTE = (
    "A gain is by how much the mean step is shorter when the run is replayed with that one change, so gains do not "
    "add up. It can exceed a mean over ranks, since all wait for the slowest."
)


class FindingsView(View):
    def _build(self) -> None:
        self._chart, self._cards, self._note = Chart(), ipywidgets.VBox(), Text("note")
        self._budget, self._budget_note = Chart(), Text("note")
        self.arrange(self._chart, self._cards, self._note, self._budget, self._budget_note)

    def _draw(self) -> None:
        profile = self._state.run.profile
        if self._is_new("findings", profile):
            self._chart.figure = step_parts(mean_times([profile], [""]))
            self._findings = ranked_findings(profile)
            replace_children(self._cards, map(self._card, self._findings))
            self._note.say(_NOTE if self._findings else "No known fault costs 1% of a step or more.")
        device = self._state.part(DeviceOptions).choice
        if self._is_new("budget", profile, device):
            parts = budget_of(profile, self._findings, device)
            self._budget.figure = budget_bar.budget_bar(parts)
            show(self._budget, len(parts) > 0)
            self._budget_note.say(f"How the whole step divides. {budget_bar.NOTE}" if len(parts) else "")

    def _card(self, finding: Finding) -> ipywidgets.HBox:
        gain = Text("gain", format_time(finding.gain_ns), f"{format_share(finding.gain_share)} of a step")
        found = finding.suspicion
        if not found.costs_time:
            gain.say("No time", "but memory")
        place = f"In {found.where}." if found.where and found.where not in found.evidence else ""
        texts = Text("title", found.title), Text("note", found.evidence, place), Text("advice", f"→ {found.advice}")
        leads = leads_of(finding).items()
        buttons = [controls.button(label, self.guarded(partial(self._follow, lead))) for label, lead in leads]
        return ipywidgets.HBox([gain, ipywidgets.VBox([*texts, row(*buttons)])]).add_class("pw-finding")

    def _follow(self, lead: Callable[[State], State]) -> None:
        self._store.set(lead(self._state))

    def _data(self) -> pd.DataFrame:
        return table_of(self._findings)

    def _figure(self) -> go.Figure:
        return self._chart.figure

    def _python(self) -> str:
        return code.script([self._state.run], "pw.findings(profile)")
