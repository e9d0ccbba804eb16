"""What could be gained in a run, largest first."""

from html import escape
from typing import Any

import ipywidgets
import pandas as pd
import plotly.graph_objects as go

from profwidgets.analysis.breakdown import mean_times
from profwidgets.analysis.findings import findings
from profwidgets.model.units import format_share, format_time
from profwidgets.views.causes import step_parts
from profwidgets.widgets import code
from profwidgets.widgets.base import View
from profwidgets.widgets.chart import Chart
from profwidgets.widgets.parts import Text

_NOTE = "Each gain is predicted by replaying the run with that one change, so gains do not add up."


class FindingsView(View):
    def _build(self) -> None:
        self._chart, self._cards, self._note = Chart(), ipywidgets.HTML(), Text("note")
        self.arrange(self._chart, self._cards, self._note)

    def _draw(self) -> None:
        profile = self._state.run.profile
        if self._is_new("findings", profile):
            self._chart.figure = step_parts(mean_times([profile], [""]))
            self._findings = findings(profile)
            self._cards.value = "".join(map(_card, self._findings.to_dict("records")))
            self._note.say(_NOTE if len(self._findings) else "No known fault costs 1% of a step or more.")

    def _data(self) -> pd.DataFrame:
        return self._findings

    def _figure(self) -> go.Figure:
        return self._chart.figure

    def _python(self) -> str:
        return code.script([self._state.run], "pw.findings(profile)")


def _card(found: dict[Any, Any]) -> str:
    gain = f"{format_time(found['gain_ns'])}<small>{format_share(found['gain_share'])} of a step</small>"
    text = f"<b>{escape(found['title'])}</b><p>{escape(found['evidence'])}</p><p>→ {escape(found['advice'])}</p>"
    classes = "pw-finding tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><div class="pw-gain">{gain}</div><div>{text}</div></div>'
