"""Changes on sliders, and the step that they would give."""

from dataclasses import dataclass, replace
from functools import cached_property

import ipywidgets
import numpy as np
import pandas as pd
import plotly.graph_objects as go
import traitlets

from profwidgets.analysis.breakdown import has_times, mean_step_ns, mean_times
from profwidgets.analysis.comparison.comparison import Comparison, compare
from profwidgets.analysis.prediction import Scale, scenarios, what_if
from profwidgets.analysis.prediction.predict import Change
from profwidgets.model import labels
from profwidgets.model.profile import Profile, require_profile
from profwidgets.model.units import format_share, format_time
from profwidgets.views import causes, theme
from profwidgets.views.prediction import factor_curve
from profwidgets.widgets import controls
from profwidgets.widgets.base import Text, View, dispose, problem_lines, row, show
from profwidgets.widgets.change_list import ChangeLine, ChangePicker, caption, largest_factor
from profwidgets.widgets.chart import Chart
from profwidgets.widgets.code import python_for
from profwidgets.widgets.data_table import DataTable

_TABS = ("Scenarios", "Against the recording", "Critical path", "Assumptions")
_CURVE_POINTS = 9
_COLUMNS = ["scenario", "changes", "step_ns", "delta_ns", "ratio", "bottleneck"]
_HEADINGS = ["Scenario", "Changes", "Step", "Change", "Ratio", "Bottleneck"]


@dataclass(frozen=True)
class _Scenario:
    changes: tuple[Change, ...]
    profile: Profile

    @cached_property
    def path(self) -> pd.DataFrame:
        return scenarios.path_summary(self.profile)

    @cached_property
    def times(self) -> pd.DataFrame:
        return mean_times([self.profile], [""])


class WhatIf(View):
    """Add changes to `profile` and move their sliders, to see the step that they would give.

    Attributes:
        changes: The changes in force, as a tuple. Set it to try others.
        selection: What the curve is drawn for: the name beside a slider, or None. Setting an operator type that has
            no slider adds one.
        prediction: The predicted profile.
        comparison: The recorded run compared with the predicted one.
    """

    changes = traitlets.Tuple()
    selection = traitlets.Unicode(None, allow_none=True)

    def __init__(self, profile: Profile, *changes: Change) -> None:
        super().__init__()
        require_profile(profile, "WhatIf")
        self._recorded = self._current = _Scenario((), profile)
        self._kept: dict[str, _Scenario] = {}
        self._curve_key: object = None
        self._headline, self._limit, self._assumptions = Text("headline"), Text("note"), Text("note")
        self._lines, self._curve, self._chart = ipywidgets.VBox(), Chart(), Chart()
        self._table, self._tabs = DataTable(self, tools=False, page_size=10), controls.tabs(_TABS)
        self._warnings = Text("warning", *problem_lines([profile]))
        self._can_predict = has_times(profile) and mean_step_ns(profile) > 0
        if self._can_predict:
            self._start(changes)
        else:
            self.arrange(self._warnings, Text("note", "Nothing can be predicted: this profile has no timed step."))

    def _start(self, changes: tuple[Change, ...]) -> None:
        self._picker = ChangePicker(self, self._recorded.profile, self._add)
        keep = controls.button("Keep this scenario", "Add it to the table below, to compare others with")
        keep.on_click(self.guarded(lambda _: self.keep()))
        self.changes = changes or tuple(self._picker.scalable.values())[:1]
        self._follow_changes()
        self.on(self, self._follow_changes, "changes")
        self.on(self, self._follow_selection, "selection")
        self.on(self._tabs, self._draw_tab)
        self.on(self._table, self._restore, "selected")
        self.arrange(
            *(self._warnings, self._headline, self._limit, self._lines, row(*self._picker.children, keep)),
            *(self._curve, self._tabs, self._chart, self._table, self._assumptions),
        )

    @property
    def data(self) -> pd.DataFrame:
        """The recorded run, the kept scenarios and the current one.

        The columns are `scenario`, `changes`, the mean `step_ns`, its `delta_ns` and `ratio` to the recorded step, and
        `bottleneck`: the category that holds most of the critical path.
        """
        recorded, rows = mean_step_ns(self._recorded.profile), []
        for name, one in self._scenarios().items() if self._can_predict else ():
            step, described = mean_step_ns(one.profile), "; ".join(map(caption, one.changes))
            rows.append((name, described, step, step - recorded, step / recorded, scenarios.bottleneck(one.path)))
        return pd.DataFrame(rows, columns=_COLUMNS)

    @property
    def figure(self) -> go.Figure:
        """The curve of step time against the selected slider's factor."""
        return self._curve.figure

    @property
    def prediction(self) -> Profile:
        return self._current.profile

    @property
    def comparison(self) -> Comparison:
        return compare(self._recorded.profile, self.prediction)

    def keep(self, name: str | None = None) -> None:
        """Keep the current scenario beside the others. A click on its row brings it back."""
        if name in ("recorded", "current"):
            raise ValueError(f"The table has a row named {name!r} already. Choose another name.")
        self._kept[name or f"scenario {len(self._kept) + 1}"] = self._current
        self._tabs.value = _TABS[0]
        self._draw_tab()

    def _scenarios(self) -> dict[str, _Scenario]:
        return {"recorded": self._recorded, **self._kept, "current": self._current}

    @traitlets.validate("changes")
    def _predict(self, proposal: dict[str, tuple[Change, ...]]) -> tuple[Change, ...]:
        """Changes that cannot be made raise here, so the view keeps those that it had."""
        self._current = _Scenario(proposal["value"], what_if(self._recorded.profile, *proposal["value"]))
        return proposal["value"]

    def _add(self, change: Change) -> None:
        others = [old for old in self.changes if _identity(old) != _identity(change)]
        self._change_and_select((*others, change), change)

    def _edit(self, line: ChangeLine, change: Change | None) -> None:
        edited = [change if own is line else own.change for own in self._lines.children]
        self._change_and_select(tuple(filter(None, edited)), change)

    def _change_and_select(self, changes: tuple[Change, ...], touched: Change | None) -> None:
        self.changes = changes
        if isinstance(touched, Scale):
            self.selection = scenarios.subject(touched)

    def _restore(self) -> None:
        if self._tabs.value == _TABS[0] and self._table.selected is not None:
            self.changes = list(self._scenarios().values())[self._table.selected].changes

    def _scales(self) -> dict[str, Scale]:
        return {scenarios.subject(change): change for change in self.changes if isinstance(change, Scale)}

    def _follow_selection(self) -> None:
        name, recording = self.selection, self._recorded.profile.recording.events
        if name and name not in self._scales():
            scale = self._picker.scalable.get(name, Scale(1, op_type=name))
            if name in self._picker.scalable or labels.among(recording["op_type"], name).any():
                # Sliders that were never moved make way, so that looking around does not pile them up.
                moved = [old for old in self.changes if not (isinstance(old, Scale) and old.factor == 1)]
                self.changes = (*moved, scale)
        self._draw_curve()

    def _follow_changes(self) -> None:
        self._say_result()
        unused, lines = list(self._lines.children), []
        for change in self.changes:
            lines.append(
                next((line for line in unused if line.take(change)), None) or ChangeLine(self, change, self._edit)
            )
            unused = [line for line in unused if line is not lines[-1]]
        self._lines.children = lines
        for line in unused:
            dispose(line)
        self._draw_curve()
        self._draw_tab()

    def _say_result(self) -> None:
        recorded, step = mean_step_ns(self._recorded.profile), mean_step_ns(self.prediction)
        difference = f"{format_share(abs(step / recorded - 1))} {'shorter' if step < recorded else 'longer'} than"
        self._headline.say(
            f"Predicted step: {format_time(step)}, {'the same as' if step == recorded else difference} "
            f"the recorded {format_time(recorded)}."
        )
        path = self._current.path
        leading = path[path["category"] == path.groupby("category")["share"].sum().idxmax()] if len(path) else path
        mostly = "".join(f", led by {name}" for name in leading["op_type"][:1])
        now, before = scenarios.bottleneck(path), scenarios.bottleneck(self._recorded.path)
        self._limit.say(
            f"Bottleneck, by share of the critical path: {now}{mostly}." + f" As recorded: {before}." * (now != before)
        )

    def _draw_curve(self) -> None:
        scales, profile = self._scales(), self._recorded.profile
        show(self._curve, bool(scales))
        if not scales:
            self._curve.figure = theme.message("Add a change with a factor to see its curve.")
            return
        name = self.selection if self.selection in scales else list(scales)[-1]
        varied = scales[name]
        # The curve does not depend on where its own slider stands, so dragging that costs one replay.
        key = [replace(varied, factor=largest_factor(varied)) if one is varied else one for one in self.changes], name
        if key != self._curve_key:
            factors = np.linspace(0, largest_factor(varied), _CURVE_POINTS).tolist()
            self._curve_key, self._points = key, scenarios.curve(profile, self.changes, varied, factors)
        self._curve.figure = factor_curve(
            self._points,
            name,
            factor=varied.factor,
            step_ns=mean_step_ns(self.prediction),
            recorded_ns=mean_step_ns(profile),
        )

    def _draw_tab(self) -> None:
        tab = _TABS.index(self._tabs.value)
        if tab == 0:
            runs = self._scenarios()
            self._chart.figure = causes.step_parts(pd.concat([one.times for one in runs.values()]).assign(run=[*runs]))
            self._table.show(self.data, columns=dict(zip(_COLUMNS, _HEADINGS, strict=True)))
        elif tab == 1:
            self._chart.figure = causes.waterfall(self.comparison.causes, ends=("Recorded", "Predicted"))
        elif tab == 2:
            self._table.show(
                self._current.path,
                columns={"category": "Category", "op_type": "Type", "on_path_ns": "Per step", "share": "Share"},
                bar="on_path_ns",
            )
        self._assumptions.say(*self.prediction.assumptions if tab == 3 else ())
        show(self._chart, tab < 2)
        show(self._table, tab in (0, 2))

    def _title(self) -> str:
        return f"What-if scenarios of {self._recorded.profile.name}"

    def _python(self) -> str:
        changes = "".join(f"    {change._code()},\n" for change in self.changes)
        return python_for(
            [self._recorded.profile],
            lambda name: (
                f"changes = [\n{changes}]\npredicted = pw.what_if({name}, *changes)\npw.WhatIf({name}, *changes)"
            ),
        )


def _identity(change: Change) -> object:
    """Adding a change replaces one that is the same but for its factor."""
    return replace(change, factor=1) if isinstance(change, Scale) else type(change)
