"""Clusters as boxes in layers, with arrows between them. One unit is one pixel, so that text always fits its box."""

from collections.abc import Hashable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from profwidgets.views import cluster_text, layers, theme
from profwidgets.views.cluster_scene import Scene
from profwidgets.views.layers import Box, Layout, Point

# Sizes are in pixels; the characters' are those of a box's first and second line.
_CHARACTER_WIDTHS, _LINE_HEIGHT, _PADDING = (7.2, 5.6), 15, 10
_LEAST_WIDTH, _INSET, _LEGEND_HEIGHT, _SCALE_HEIGHT = 400, 14, 28, 50
_ARROW = 8
_BEND = np.linspace(0, 1, 9)
_PALEST, _DEEPEST = 0.08, 0.7
_MEASURES = {
    "time_ns": ("Time", theme.ORANGE),
    "saved_ns": ("Estimated saving", theme.GREEN),
    "saved_bytes": ("Estimated saving", theme.GREEN),
    "saved_launches": ("Estimated saving", theme.GREEN),
}
_LINK_COLOURS = {"fused": theme.GREEN, "not fusible": theme.GREY, "stopped by a rule": theme.VERMILION}


class _Item(NamedTuple):
    cluster: int
    lines: list[str]
    hover: str
    value: float
    is_computing: bool = True

    @property
    def size(self) -> Point:
        width = max(len(line) * character for line, character in zip(self.lines, _CHARACTER_WIDTHS, strict=False))
        return width + 2 * _PADDING, len(self.lines) * _LINE_HEIGHT + _PADDING


def draw(scene: Scene, measure: str) -> go.Figure:
    """`measure` is the column of the clusters that sets their colour. A box's `customdata` is its cluster's id."""
    items = _items(scene, measure)
    edges = [(_end(link, "source"), _end(link, "target")) for link in scene.links.to_dict("records")]
    layout = layers.lay_out({key: item.size for key, item in items.items()}, _ranks(scene, edges), edges)
    width = max(layout.width + 2 * _INSET, _LEAST_WIDTH)
    left = (layout.width - width) / 2
    title, colour = _MEASURES[measure]
    largest = max(item.value for item in items.values())
    shapes = [
        _box_shape(layout.boxes[key], item, colour, largest, has_focus=key == ("cluster", scene.focus))
        for key, item in items.items()
    ]
    notes = [_side_note("Edges are inferred", layout.height + _INSET)] if scene.is_inferred else []
    if len(scene.operators):
        opened = [layout.boxes["node", id_] for id_ in scene.operators["id"].tolist()]
        top, bottom = min(box.top for box in opened) - 10, max(box.bottom for box in opened) + 10
        shapes.insert(0, theme.row_band(0) | {"y0": top, "y1": bottom})
        notes.append(_side_note(f"<b>#{scene.focus}</b>", top))
    scale = [_colour_scale(title, colour, cluster_text.FORMATS[measure](largest))] if largest else []
    focused = [layout.boxes[key] for key, item in items.items() if item.cluster == scene.focus]
    axis = {"visible": False, "fixedrange": True}
    return theme.figure(
        [*_link_traces(scene, layout), *_box_traces(items, layout), *scale],
        width=width,
        height=layout.height + 2 * _INSET + _LEGEND_HEIGHT + _SCALE_HEIGHT,
        margin={"l": 0, "r": 0, "t": _LEGEND_HEIGHT, "b": _SCALE_HEIGHT, "autoexpand": False},
        xaxis=axis | {"range": [left, left + width]},
        yaxis=axis | {"range": [layout.height + _INSET, -_INSET]},
        legend={"itemclick": False, "itemdoubleclick": False, "font": {"size": 11}},
        showlegend=True,
        shapes=shapes,
        annotations=notes,
        hoverdistance=12,
        meta={"focusTop": min(box.top for box in focused) + _INSET + _LEGEND_HEIGHT},
    )


def _items(scene: Scene, measure: str) -> dict[Hashable, _Item]:
    items: dict[Hashable, _Item] = {}
    cluster: Any
    operator: Any
    for cluster in scene.clusters.itertuples():
        value = _number(getattr(cluster, measure))
        if cluster.id != scene.focus or scene.operators.empty:
            lines, hover = cluster_text.cluster_lines(cluster, measure), cluster_text.cluster_hover(cluster)
            items["cluster", cluster.id] = _Item(cluster.id, lines, hover, value, cluster.kind == "operator")
            continue
        for operator in scene.operators.itertuples():
            lines, hover = cluster_text.operator_lines(operator), cluster_text.operator_hover(operator)
            own_value = _number(operator.time_ns) if measure == "time_ns" else value
            items["node", operator.id] = _Item(cluster.id, lines, hover, own_value)
    return items


def _number(value: Any) -> float:
    return 0.0 if pd.isna(value) else float(value)


def _end(link: dict[Any, Any], end: str) -> Hashable:
    return ("cluster", link[end]) if pd.isna(link[f"{end}_node"]) else ("node", int(link[f"{end}_node"]))


def _ranks(scene: Scene, edges: list[layers.Edge]) -> dict[Hashable, int]:
    """The operators of the open cluster get rows of their own, so that a band can mark them."""
    is_inner = (scene.links["source"] == scene.links["target"]).to_numpy()
    between = scene.links[~is_inner]
    outer = layers.ranks(scene.clusters["id"].tolist(), list(zip(between["source"], between["target"], strict=True)))
    nodes = [("node", id_) for id_ in scene.operators["id"].tolist()]
    inner = layers.ranks(nodes, [edge for edge, inside in zip(edges, is_inner, strict=True) if inside])
    first = outer[scene.focus]
    rank = {node: first + depth for node, depth in inner.items()}
    closed = {id_: row for id_, row in outer.items() if id_ != scene.focus or not nodes}
    shifted = {id_: row + len(nodes) if row >= first else row for id_, row in closed.items()}
    return rank | {("cluster", id_): row for id_, row in shifted.items()}


def _box_shape(box: Box, item: _Item, colour: str, largest: float, *, has_focus: bool) -> dict[str, Any]:
    x0, x1, y0, y1, r = box.x - box.width / 2, box.x + box.width / 2, box.top, box.bottom, 6
    outline = (
        f"M{x0 + r},{y0}L{x1 - r},{y0}Q{x1},{y0} {x1},{y0 + r}L{x1},{y1 - r}Q{x1},{y1} {x1 - r},{y1}"
        f"L{x0 + r},{y1}Q{x0},{y1} {x0},{y1 - r}L{x0},{y0 + r}Q{x0},{y0} {x0 + r},{y0}Z"
    )
    fill = theme.tint(theme.GREY, _PALEST if item.is_computing else 0)
    if item.value:
        fill = theme.tint(colour, _PALEST + (_DEEPEST - _PALEST) * item.value / largest)
    line = {"color": theme.GREY, "width": 1, "dash": "solid" if item.is_computing else "dot"}
    focus_line = {"color": theme.FASTER, "width": 3}
    return {
        "type": "path",
        "path": outline,
        "fillcolor": fill,
        "line": focus_line if has_focus else line,
        "layer": "below",
    }


def _box_traces(items: dict[Hashable, _Item], layout: Layout) -> list[go.Scatter]:
    boxes = [layout.boxes[key] for key in items]
    texts = [
        "<br>".join(
            [
                theme.label(item.lines[0]),
                *(f"<span style='font-size:10px'>{theme.label(line)}</span>" for line in item.lines[1:]),
            ]
        )
        for item in items.values()
    ]
    centres = {"x": [box.x for box in boxes], "y": [box.top + box.height / 2 for box in boxes]}
    # Shapes cannot be hovered or clicked, so clear markers fill each box.
    spots = [
        (x, box.top + box.height / 2, box.height, item.cluster, item.hover)
        for box, item in zip(boxes, items.values(), strict=True)
        for x in box.x + np.linspace(-0.5, 0.5, 2 * int(box.width // 40) + 1) * max(box.width - box.height, 0)
    ]
    x, y, size, cluster, hover = zip(*spots, strict=True)
    return [
        go.Scatter(**centres, name="labels", mode="text", text=texts, hoverinfo="skip", showlegend=False),
        _hover_spots("boxes", x, y, hover, size).update(customdata=cluster),
    ]


def _hover_spots(name: str, x: Any, y: Any, hover: Any, size: Any) -> go.Scatter:
    marker = {"symbol": "square", "size": size, "color": theme.CLEAR, "line": {"width": 0}}
    return go.Scatter(
        x=x, y=y, name=name, mode="markers", marker=marker, hovertext=hover, hoverinfo="text", showlegend=False
    )


def _link_traces(scene: Scene, layout: Layout) -> Iterator[go.Scatter]:
    rules = scene.links["rule"]
    kinds = np.select([rules == "", rules.isin(["fusible", "no tensor"])], list(_LINK_COLOURS)[:2], "stopped by a rule")
    for kind, colour in _LINK_COLOURS.items():
        routes = [route for route, its_kind in zip(layout.routes, kinds, strict=True) if its_kind == kind]
        if not routes:
            continue
        x, y = np.concatenate([_curve(route) for route in routes]).round(1).T
        line = {"color": colour, "width": 1.4, "dash": "4px,3px" if scene.is_inferred else "solid"}
        yield go.Scatter(x=x, y=y, name=kind, mode="lines", line=line, hoverinfo="skip")
        x, y = np.array([route[-1] for route in routes]).T
        head = {"symbol": "arrow-down", "size": _ARROW, "color": colour}
        yield go.Scatter(x=x, y=y, mode="markers", marker=head, hoverinfo="skip", showlegend=False)
    spots = [
        ((x0 + x1) / 2, (y0 + y1) / 2, cluster_text.link_hover(link, scene.is_inferred))
        for link, route in zip(scene.links.itertuples(), layout.routes, strict=True)
        for (x0, y0), (x1, y1) in pairwise(route)
    ]
    if spots:
        x, y, hover = zip(*spots, strict=True)
        yield _hover_spots("edges", x, y, hover, _ARROW)


def _curve(route: list[Point]) -> Any:
    """Return points along smooth bends, and then a gap that parts this line from the next."""
    ends = [*route[:-1], (route[-1][0], route[-1][1] - _ARROW / 2)]
    eased = _BEND**2 * (3 - 2 * _BEND)
    bends = [
        np.column_stack([x0 + (x1 - x0) * eased, y0 + (y1 - y0) * _BEND])
        for (x0, y0), (x1, y1) in zip(ends[::2], ends[1::2], strict=True)
    ]
    return np.concatenate([*bends, [[np.nan, np.nan]]])


def _colour_scale(title: str, colour: str, largest: str) -> go.Scatter:
    bar = {
        "title": {"text": title, "side": "top", "font": {"size": 11}},
        "orientation": "h",
        "x": 1,
        "xanchor": "right",
        "xpad": 30,
        "y": 0,
        "yanchor": "top",
        "ypad": 0,
        "len": 170,
        "lenmode": "pixels",
        "thickness": 6,
        "outlinewidth": 0,
        "tickvals": [0, 1],
        "ticktext": ["0", largest],
        "tickfont": {"size": 10},
    }
    colours = [[0, theme.tint(colour, _PALEST)], [1, theme.tint(colour, _DEEPEST)]]
    marker = {"color": [0], "cmin": 0, "cmax": 1, "colorscale": colours, "colorbar": bar}
    return go.Scatter(x=[None], y=[None], mode="markers", marker=marker, hoverinfo="skip", showlegend=False)


def _side_note(text: str, top: float) -> dict[str, Any]:
    place = {"xref": "paper", "x": 0, "xanchor": "left", "y": top, "yanchor": "top"}
    return place | {"text": text, "showarrow": False, "font": {"size": 11}, "borderpad": 4}
