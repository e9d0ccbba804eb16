"""What could be gained in a run, largest first."""

from html import escape
from typing import Any

import ipywidgets
import pandas as pd
import plotly.graph_objects as go

from profwidgets.analysis.breakdown import mean_times
from profwidgets.analysis.findings import findings
from profwidgets.model.profile import Profile
from profwidgets.model.units import format_share, format_time
from profwidgets.views.causes import step_parts
from profwidgets.widgets.base import Text, View
from profwidgets.widgets.chart import Chart
from profwidgets.widgets.code import python_for


class FindingsView(View):
    def __init__(self, profile: Profile) -> None:
        super().__init__()
        self._profile, self._findings, self._chart = profile, findings(profile), Chart()
        self._chart.figure = step_parts(mean_times([profile], [""]))
        cards = [_card(found) for found in self._findings.to_dict("records")]
        note = "Each gain is predicted by replaying the run with that one change, so gains do not add up."
        self.arrange(
            self._chart,
            ipywidgets.HTML("".join(cards)),
            Text("note", note if cards else "No known fault costs 1% of a step or more."),
        )

    @property
    def data(self) -> pd.DataFrame:
        return self._findings

    @property
    def figure(self) -> go.Figure:
        return self._chart.figure

    def _python(self) -> str:
        return python_for([self._profile], "pw.findings({})".format)


def _card(found: dict[Any, Any]) -> str:
    gain = f"{format_time(found['gain_ns'])}<small>{format_share(found['gain_share'])} of a step</small>"
    text = f"<b>{escape(found['title'])}</b><p>{escape(found['evidence'])}</p><p>→ {escape(found['advice'])}</p>"
    classes = "pw-finding tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><div class="pw-gain">{gain}</div><div>{text}</div></div>'
