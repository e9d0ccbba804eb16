"""The panel beside a cluster graph: one cluster, why it ends where it does, and the buttons that edit it."""

from typing import Any

import ipywidgets
import pandas as pd

from profwidgets.analysis.fusion import Fusion
from profwidgets.model import prose
from profwidgets.views import cluster_text
from profwidgets.widgets import controls
from profwidgets.widgets.base import Text, row

_MOST_NEIGHBOURS, _MOST_REASONS = 50, 4


class ClusterDetails(ipywidgets.VBox):  # type: ignore[misc]
    """The owner listens to the buttons, and tells of a refused merge in `refusal`."""

    def __init__(self) -> None:
        self.partner = controls.dropdown("merge with", {})
        self.partner.layout.max_width = "98%"
        self.merge, self.split, self.undo = map(controls.button, ("Merge", "Split", "Undo"))
        self.refusal = Text("error")
        self._title, self._facts = Text("subheading"), Text("note")
        self._reasons = [Text("note") for _ in range(_MOST_REASONS)]
        buttons = row(self.merge, self.split, self.undo)
        parts = [self._title, self._facts, row(self.partner), buttons, self.refusal, *self._reasons]
        super().__init__(parts, layout={"flex": "1 1 20em"})

    def describe(self, fusion: Fusion, cluster: Any) -> None:
        """`cluster` is a row of `fusion.clusters`."""
        neighbours: list[Any] = list(_neighbours(fusion, cluster.id).head(_MOST_NEIGHBOURS).itertuples())
        names = [f"{other.direction} #{other.id} {prose.cut(other.operators)}" for other in neighbours]
        self.partner.options = [(name, other.id) for name, other in zip(names, neighbours, strict=True)]
        self.partner.value = neighbours[0].id if neighbours else None
        self.merge.disabled, self.split.disabled = not neighbours, cluster.size < 2
        self._title.say(f"Cluster #{cluster.id}: {cluster.operators}")
        self._facts.say(*cluster_text.cluster_facts(cluster))
        self.refusal.say()
        reasons = [f"Not fused with {other.direction} #{other.id}: {other.reason}." for other in neighbours]
        if not cluster.enabled:
            reasons = [f"{fusion.cluster(cluster.id).obstacle}."]
        for place, text in enumerate(self._reasons):
            text.say(*reasons[place : place + 1])


def _neighbours(fusion: Fusion, id_: int) -> pd.DataFrame:
    """Return the operators next to a cluster, those that could be fused first."""
    edges, nodes = fusion.edges, fusion.nodes
    inputs = edges[edges["target"] == id_].rename(columns={"source": "id"}).assign(direction="input")
    outputs = edges[edges["source"] == id_].rename(columns={"target": "id"}).assign(direction="output")
    found = pd.concat([inputs, outputs])[["id", "direction", "reason"]].merge(
        fusion.clusters[["id", "operators", "enabled"]]
    )
    found = found[found["id"].isin(nodes["id"][nodes["kind"] == "operator"])]
    return found.sort_values("enabled", ascending=False, kind="stable")
