"""The clusters of a graph: see them, and merge and split them by hand."""

from collections.abc import Callable
from typing import Any, NamedTuple

import ipywidgets
import pandas as pd
import plotly.graph_objects as go
import traitlets

from profwidgets.analysis.fusion import Fusion, MergeError
from profwidgets.views import cluster_graph, theme
from profwidgets.views.cluster_scene import MOST_CLUSTERS, scene_around, tour
from profwidgets.widgets import controls
from profwidgets.widgets.base import Text, View, problem_lines, row, show
from profwidgets.widgets.chart import Chart
from profwidgets.widgets.cluster_details import ClusterDetails
from profwidgets.widgets.code import python_for
from profwidgets.widgets.data_table import DataTable

_HINT = "Click a box to open it and go there. +3 in a box counts its edges that are out of view."
_PATTERN_COLUMNS = {"pattern": "Pattern", "operators": "Operators", "shape": "Shape", "count": "Clusters"}
_SAVINGS = {"saved_ns": "Est. time saved", "saved_bytes": "Est. traffic saved", "saved_launches": "Launches saved"}


class _Version(NamedTuple):
    fusion: Fusion
    focus: int


class ClusterDag(View):
    """The clusters of a `Fusion` around the one that has the focus: at first, one of the best pattern.

    Args:
        colour: `saving`, or with measured times `time`.

    Attributes:
        selection: The id of the cluster that is open, or None. Setting it also moves the focus there.
        search: The text in the search box: part of an operator's name or type, or `#` and an id.
    """

    selection = traitlets.CInt(None, allow_none=True)
    search = traitlets.Unicode()

    def __init__(self, fusion: Fusion, *, colour: str = "saving") -> None:
        super().__init__()
        if not isinstance(fusion, Fusion):
            raise TypeError(f"ClusterDag takes a Fusion, not a {type(fusion).__name__}. Get one from fuse(graph).")
        self._version = _Version(fusion, next(iter(tour(fusion)), 0))
        self._history: list[_Version] = []
        self._is_drawing = False
        is_timed = bool(fusion.clusters["time_ns"].notna().any())
        self._colour = controls.switch({"Saving": "saving"} | ({"Time": "time"} if is_timed else {}), colour)
        show(self._colour, is_timed)
        self._max_instructions = _slider("max instructions", fusion.max_instructions, 100)
        self._max_io = _slider("max inputs + outputs", fusion.max_io, 32)
        self._search = controls.text_box("", "Find an operator, or #id", "14em")
        self._previous, self._next = controls.button("‹", "Previous cluster"), controls.button("›", "Next cluster")
        self._place = _slider("place in graph", 1, 1)
        self._headline, self._tour_note, self._method = Text("headline"), Text("note"), Text("note")
        self._patterns, self._details = DataTable(self, page_size=5, tools=False), ClusterDetails()
        self._chart = Chart(displayModeBar=False)
        self._chart.layout.flex, self._chart.layout.margin = "none", "0 auto"
        graph = fusion.graph
        warnings = Text("warning", *graph.notes, *problem_lines([graph.profile] if graph.profile else []))
        if fusion.clusters.empty:
            self._shown, self._chart.figure = fusion.clusters, theme.message("The graph has no operators.")
            self.arrange(warnings, Text("note", "The graph has no operators."))
        else:
            self._wire()
            self._show_version()
            self._arrange_parts(warnings)

    @property
    def fusion(self) -> Fusion:
        """The fusion as it is now, with the merges, splits and limits that were set by hand."""
        return self._version.fusion

    @property
    def data(self) -> pd.DataFrame:
        """The rows of `fusion.clusters` that are in view."""
        return self._shown

    @property
    def figure(self) -> go.Figure:
        return self._chart.figure

    def merge(self, a: int, b: int) -> None:
        """Merge two clusters, as `Fusion.merge` does."""
        self._edit(self.fusion.merge(a, b), a)

    def split(self, a: int) -> None:
        """Split a cluster into its operators."""
        self._edit(self.fusion.split(a), a)

    def undo(self) -> None:
        """Take back the last merge, split or change of a limit."""
        if self._history:
            self._version = self._history.pop()
            self._show_version()

    def _arrange_parts(self, warnings: Text) -> None:
        picture = ipywidgets.Box([self._chart], layout={"overflow": "auto hidden", "flex": "3 1 auto"})
        # On a narrow page, the details wrap to above the picture.
        stage = row(picture, self._details)
        stage.layout.flex_flow, stage.layout.align_items = "row wrap-reverse", "flex-end"
        arrows = ipywidgets.HBox([self._previous, self._next])
        navigation = row(self._search, arrows, self._tour_note, self._place, self._colour)
        limits = row(self._max_instructions, self._max_io)
        self.arrange(self._headline, warnings, limits, self._patterns, navigation, stage, self._method)

    def _wire(self) -> None:
        self._previous.on_click(self.guarded(lambda _: self._step(-1)))
        self._next.on_click(self.guarded(lambda _: self._step(1)))
        self._details.merge.on_click(self.guarded(lambda _: self._merge_with_partner()))
        self._details.split.on_click(self.guarded(lambda _: self.split(self._focus)))
        self._details.undo.on_click(self.guarded(lambda _: self.undo()))
        self._chart.on_click(self.guarded(self._click))
        self._follow(self._colour, self._draw)
        self._follow(self._max_instructions, self._fuse_again)
        self._follow(self._max_io, self._fuse_again)
        traitlets.link((self, "search"), (self._search, "value"))
        self._follow(self._search, self._start_tour)
        self._follow(self._place, lambda: self._go(self.fusion.clusters["id"].iloc[self._place.value - 1]))
        self._follow(self._patterns, self._go_to_pattern, "selected")
        self._follow(self, lambda: self._go(self._focus if self.selection is None else self.selection), "selection")

    def _follow(self, control: traitlets.HasTraits, action: Callable[[], None], trait: str = "value") -> None:
        """Drawing sets the controls, and must not hear its own echo."""
        self.on(control, lambda: None if self._is_drawing else action(), trait)

    @traitlets.validate("selection")
    def _check_selection(self, proposal: dict[str, Any]) -> int | None:
        return None if proposal["value"] is None else self.fusion.cluster(proposal["value"]).id

    @property
    def _focus(self) -> int:
        return self._version.focus

    def _click(self, point: dict[str, Any]) -> None:
        if point["customdata"] is not None:
            self.selection = None if point["customdata"] == self.selection else point["customdata"]

    def _merge_with_partner(self) -> None:
        try:
            self.merge(self._focus, self._details.partner.value)
        except MergeError as error:
            self._details.refusal.say(str(error))

    def _fuse_again(self) -> None:
        limits = {"max_instructions": self._max_instructions.value, "max_io": self._max_io.value}
        self._edit(self.fusion.with_limits(**limits), self._focus)

    def _edit(self, fusion: Fusion, node: int) -> None:
        """The focus goes to the cluster that now holds `node`."""
        self._history.append(self._version)
        holder = fusion.nodes["cluster"][fusion.nodes["id"] == node].item()
        self._version = _Version(fusion, holder)
        self._show_version()

    def _go(self, cluster: int) -> None:
        self._version = self._version._replace(focus=int(cluster))
        self._draw()

    def _go_to_pattern(self) -> None:
        if self._patterns.selected is not None:
            self._go(tour(self.fusion, pattern=self._patterns.selected + 1)[0])

    def _start_tour(self) -> None:
        self._tour = tour(self.fusion, search=self._search.value)
        self._go(self._tour[0] if self._tour else self._focus)

    def _step(self, direction: int) -> None:
        place = self._tour.index(self._focus) + direction if self._focus in self._tour else 0
        self._go(self._tour[place % len(self._tour)])

    def _show_version(self) -> None:
        fusion, patterns = self.fusion, self.fusion.patterns
        self._tour = tour(fusion, search=self._search.value)
        known = {name: heading for name, heading in _SAVINGS.items() if patterns[name].notna().any()}
        self._saving = next(iter(known), "saved_launches")
        self._headline.say(fusion.summary)
        self._method.say(_HINT, *(note for note in fusion.notes if note not in fusion.graph.notes))
        show(self._patterns, bool(known))
        self._patterns.show(patterns, columns=_PATTERN_COLUMNS | known, bar=self._saving)
        self._draw()

    def _draw(self) -> None:
        scene = scene_around(self.fusion, self._focus, is_open=self.selection is not None)
        figure = cluster_graph.draw(scene, "time_ns" if self._colour.value == "time" else self._saving)
        self._shown = scene.clusters[self.fusion.clusters.columns]
        self._chart.layout.width, self._chart.figure = f"{figure.layout.width:.0f}px", figure
        self._is_drawing = True
        try:
            self._set_controls()
        finally:
            self._is_drawing = False

    def _set_controls(self) -> None:
        fusion, clusters, focus = self.fusion, self.fusion.clusters, self._focus
        cluster: Any = next(clusters[clusters["id"] == focus].itertuples())
        self.selection = None if self.selection is None else focus
        self._max_instructions.value, self._max_io.value = fusion.max_instructions, fusion.max_io
        self._place.max, self._place.value = len(clusters), cluster.Index + 1
        show(self._place, len(clusters) > MOST_CLUSTERS)
        self._patterns.selected = None if pd.isna(cluster.pattern) else int(cluster.pattern) - 1
        self._previous.disabled = self._next.disabled = not self._tour
        place = f"{self._tour.index(focus) + 1:,} of " if focus in self._tour else ""
        self._tour_note.say(f"{place}{len(self._tour):,} {'found' if self._search.value.strip() else 'clusters'}")
        self._details.describe(fusion, cluster)
        self._details.undo.disabled = not self._history

    def _title(self) -> str:
        return self.fusion.summary + " Edges are inferred." * self.fusion.graph.is_inferred

    def _preview(self) -> pd.DataFrame:
        return self.fusion.patterns

    def _python(self) -> str:
        profile = self.fusion.graph.profile
        view = f"dag = pw.ClusterDag(fusion, colour={self._colour.value!r})\ndag.selection = {self.selection!r}\ndag"
        return python_for([profile] if profile else [], lambda _: f"fusion = {self.fusion.code}\n{view}")


def _slider(label: str, value: int, highest: int) -> ipywidgets.IntSlider:
    look = {"style": {"description_width": "initial"}, "layout": {"width": "24em"}}
    return ipywidgets.IntSlider(value, 1, max(highest, value), description=label, continuous_update=False, **look)
