"""A window of the timeline: a bar for each single event, over an image of the pixels that hold many."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from profwidgets.model.units import format_time
from profwidgets.views import theme
from profwidgets.views.short_names import telling_part
from profwidgets.views.timeline.picture import MATCH, ON_PATH, PIXELS, STYLES, Picture
from profwidgets.views.timeline.tracks import HEADER

NS_PER_UNIT = 10**6

Span = tuple[int, int, int]
"""A track, a start and an end."""

_COLOURS = {
    "step": "#B8B8B8",
    "annotation": "#C9BE8F",
    "python": "#B5C7CF",
    "operator": "#8FB4DD",
    "runtime": "#E9C47C",
    "collective": theme.CATEGORIES["communication"],
    "kernel": "#3DB894",
    "comm_task": "#E3B5CE",
    "copy": theme.CATEGORIES["copy"],
    "other": "#A5A5A5",
    ON_PATH: "#F2803A",
    MATCH: "#FFD21F",
}
_TRACK_HEIGHT = 20
_PIXELS_PER_LETTER = 7
_FEWEST_LETTERS = 4  # fewer tell no name from another
_FAINT, _SPARSE = 0.35, 0.5


def timeline(
    picture: Picture, *, is_dimmed: bool = False, selected: Span | None = None, arrows: Sequence[tuple[Span, Span]] = ()
) -> go.Figure:
    """`is_dimmed` fades all but the highlights. A bar's `customdata` is its event's run and row."""
    opacity = {style: _FAINT if is_dimmed and style not in (MATCH, ON_PATH) else 1.0 for style in STYLES}
    used = sorted({*picture.events["style"].tolist(), *np.unique(picture.styles[picture.styles >= 0]).tolist()})
    bars = [_bars(picture, STYLES[style], opacity[STYLES[style]]) for style in used]
    captions = [
        f"<b>{theme.label(caption, 30)}</b>" if place == HEADER else theme.label(caption)
        for place, caption in zip(picture.tracks["place"], picture.tracks["caption"], strict=True)
    ]
    rules = [_rule(track - 0.5) for track in np.flatnonzero(picture.tracks["place"] == HEADER)[1:].tolist()]
    time_range = [edge / NS_PER_UNIT for edge in picture.window]
    return theme.figure(
        [_summary(picture, opacity), *bars],
        height=70 + _TRACK_HEIGHT * max(len(captions), 3),
        barmode="overlay",
        margin={"t": 30, "b": 8},
        xaxis={"range": time_range, "ticksuffix": " ms", "side": "top", "exponentformat": "none", "tickangle": 0},
        yaxis=theme.row_axis(captions) | {"ticktext": captions, "tickfont": {"size": 11}, "ticks": ""},
        legend={"y": 0, "yanchor": "top", "itemclick": False, "itemdoubleclick": False},
        showlegend=True,
        uniformtext={"minsize": 8, "mode": "hide"},
        shapes=rules + ([_outline(selected, picture.window)] if selected else []),
        annotations=[arrow for ends in arrows if (arrow := _arrow(*ends, picture.window))],
    )


def _summary(picture: Picture, opacity: dict[str, float]) -> go.Heatmap:
    shades = [theme.tint(_COLOURS[style], opacity[style] * fill) for style in STYLES for fill in (_SPARSE, 1)]
    colours = [theme.CLEAR, *shades]
    pixel = (picture.window[1] - picture.window[0]) / PIXELS / NS_PER_UNIT
    shade = np.where(picture.styles < 0, 0, 1 + 2 * picture.styles + picture.is_dense).astype(np.uint8)
    # A page with fewer pixels than the picture skips some, so a lone one is drawn twice.
    is_empty = np.pad(shade == 0, ((0, 0), (1, 0)), constant_values=True)
    lone = is_empty[:, :-2] & is_empty[:, 2:]
    shade[:, 1:][lone] = shade[:, :-1][lone]
    return go.Heatmap(
        z=shade,
        x0=picture.window[0] / NS_PER_UNIT + pixel / 2,
        dx=pixel,
        y0=0,
        dy=1,
        zmin=0,
        zmax=len(colours) - 1,
        colorscale=[(place / (len(colours) - 1), colour) for place, colour in enumerate(colours)],
        ygap=2,
        showscale=False,
        hoverinfo="none",
    )


def _bars(picture: Picture, style: str, opacity: float) -> go.Bar:
    events = picture.events[picture.events["style"] == STYLES.index(style)]
    first, last = picture.window
    # Bars are cut at the window, so that labels stay in view and the browser is given no vast rectangle.
    starts = (events["start_ns"] + events["unpainted_ns"]).clip(first, last)
    ends = (events["start_ns"] + events["duration_ns"]).clip(first, last)
    pixels = (ends - starts) * PIXELS / (last - first)
    times = list(map(_time_text, events["duration_ns"].tolist(), events["unpainted_ns"].tolist()))
    return go.Bar(
        name=style.replace("_", " "),
        orientation="h",
        base=(starts / NS_PER_UNIT).tolist() or [None],
        x=(pixels.clip(lower=1) * (last - first) / PIXELS / NS_PER_UNIT).tolist() or [None],
        y=events["track"].tolist() or [None],
        width=1 - 2 / _TRACK_HEIGHT,
        marker={
            "color": theme.tint(_COLOURS[style], opacity),
            "line": {"color": "rgba(0, 0, 0, 0.35)", "width": np.where(pixels > 3, 0.5, 0).tolist() or 0},
        },
        text=_labels(events, pixels),
        textposition="inside",
        textangle=0,
        insidetextanchor="start",
        textfont={"size": 10, **({"color": "#111"} if opacity == 1 else {"color": theme.GREY})},
        hovertext=[f"{theme.label(name, 70)}<br>{time}" for name, time in zip(events["name"], times, strict=True)],
        hoverinfo="text",
        customdata=events[["run", "row"]].to_numpy().tolist(),
    )


def _time_text(duration: int, unpainted: int) -> str:
    if unpainted:
        return f"{format_time(duration - unpainted)} of its {format_time(duration)} are on the path"
    return format_time(duration)


def _labels(events: pd.DataFrame, pixels: pd.Series) -> list[str]:
    """Device work goes by its type, since its names are long and begin alike."""
    names = events["op_type"].where(events["kind"].isin(["kernel", "collective"]), events["name"])
    room = (pixels // _PIXELS_PER_LETTER - 1).clip(upper=80).astype(int)
    return [
        theme.label(telling_part(name, letters), 80) if letters >= _FEWEST_LETTERS else ""
        for name, letters in zip(names, room, strict=True)
    ]


def _rule(height: float) -> dict[str, Any]:
    line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": height, "y1": height}
    return line | {"line": {"color": theme.GREY, "width": 1}}


def _outline(span: Span, window: tuple[int, int]) -> dict[str, Any]:
    track, (start, end) = span[0], np.clip(span[1:], *window) / NS_PER_UNIT
    box = {"type": "rect", "x0": start, "x1": end, "y0": track - 0.5, "y1": track + 0.5}
    return box | {
        "line": {"color": theme.VERMILION, "width": 2.5},
        "visible": span[1] <= window[1] and span[2] >= window[0],
    }


def _arrow(source: Span, target: Span, window: tuple[int, int]) -> dict[str, Any] | None:
    """Join two starts. The arrow is cut at the window, since plotly leaves out one that begins or ends outside."""
    times, tracks = np.array([source[1], target[1]], dtype=float), np.array([source[0], target[0]], dtype=float)
    if times.max() < window[0] or times.min() > window[1]:
        return None
    cut = np.clip(times, *window)
    if times[0] != times[1]:
        tracks = tracks[0] + (cut - times[0]) / (times[1] - times[0]) * (tracks[1] - tracks[0])
    (ax, x), (ay, y) = (cut / NS_PER_UNIT).tolist(), tracks.tolist()
    ends = {"x": x, "y": y, "ax": ax, "ay": ay, "axref": "x", "ayref": "y"}
    return ends | {"text": "", "arrowhead": 2, "arrowwidth": 1.5, "arrowcolor": theme.VERMILION}
