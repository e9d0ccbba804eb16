"""What lies behind one row of a comparison: its shapes, and its single calls."""

from typing import Any

import ipywidgets

from profwidgets.analysis.comparison import Comparison
from profwidgets.analysis.comparison.call_tables import BEHIND_CAUSES, KEYS
from profwidgets.analysis.comparison.compared_run import SHAPE_COLUMNS
from profwidgets.model import prose
from profwidgets.model.units import format_time
from profwidgets.views.comparison_layouts import layout
from profwidgets.widgets.base import Text, View, show
from profwidgets.widgets.data_table import DataTable

_CALL_COLUMNS = ["name", "run", "duration_ns", "rank", "step", "shapes", "lane"]
_SOURCES = {
    "from_calls_ns": "the number of calls",
    "from_shapes_ns": "other shapes",
    "from_speed_ns": "the speed of calls",
}


class DrillDown(ipywidgets.VBox):  # type: ignore[misc]
    def __init__(self, owner: View) -> None:
        self._title, self._sources, self._calls_title = Text("subheading"), Text("note"), Text("subheading")
        self.shapes, self.calls = DataTable(owner, page_size=5, tools=False), DataTable(owner, page_size=8)
        super().__init__([self._title, self._sources, self.shapes, self._calls_title, self.calls])
        self.add_class("pw-drill-down")
        owner.on(self.shapes, self._list_calls, "selected")
        show(self, False)

    def explain(self, comparison: Comparison, table: str, row: dict[Any, Any] | None) -> None:
        """Show what is behind `row` of `table`; nothing if it is None or has no calls."""
        show(self, False)
        if row is None or table not in (*KEYS, "causes", "sequence"):
            return
        if table == "causes":
            self._table = BEHIND_CAUSES[row["category"]]
            self._key = dict(zip(KEYS[self._table], (row["name"], ""), strict=False))
        elif table == "sequence":
            self._table = "kernels" if comparison.operators.empty else "operators"
            self._key = {"op_type": row["candidate_name"] or row["base_name"]}
        else:
            self._table, self._key = table, {c: row[c] for c in (*KEYS[table], *SHAPE_COLUMNS) if c in row}
        self._comparison = comparison
        shapes = comparison.by_shape(self._table, **self._key)
        self._title.say(" · ".join(prose.plain_name(value) for value in self._key.values() if value))
        parts = [
            f"{format_time(row[c], signed=True)} from {words}"
            for c, words in _SOURCES.items()
            if abs(row.get(c, 0)) >= 0.5
        ]
        self._sources.say(*[f"Change per step: {', '.join(parts)}."] if parts else [])
        self.shapes.show(shapes, **layout("shapes", shapes))
        show(self.shapes, bool((shapes["shapes"] != "").any()))
        self._list_calls()
        show(self, True)

    def _list_calls(self) -> None:
        key = dict(self._key)
        if self.shapes.selected is not None:
            key |= self.shapes.frame.iloc[self.shapes.selected][SHAPE_COLUMNS].to_dict()  # type: ignore[arg-type]
        calls = self._comparison.calls(self._table, **key)
        narrowed = f" with the shapes {key['shapes']}" if key.get("shapes") else ""
        self._calls_title.say(f"{len(calls):,} calls{narrowed}, longest first")
        empty = "No recorded call is behind this time. Record with with_stack=True to see what Python was doing."
        self.calls.show(calls, columns=_CALL_COLUMNS, bar="duration_ns", name="calls", empty=empty)
