"""Step time against the factor of a change."""

import pandas as pd
import plotly.graph_objects as go

from profwidgets.model.units import format_time
from profwidgets.views import theme


def factor_curve(curve: pd.DataFrame, subject: str, *, factor: float, step_ns: float, recorded_ns: float) -> go.Figure:
    """Draw `step_ns` against `factor`, with the present prediction on it and the recorded step as a level."""
    now = pd.DataFrame({"factor": [factor], "step_ns": [step_ns]})
    points = pd.concat([now, curve]).drop_duplicates("factor").sort_values("factor")
    line = go.Scatter(
        x=points["factor"].tolist(),
        y=theme.seconds(points["step_ns"]).tolist(),
        mode="lines",
        line={"color": theme.ORANGE, "width": 2},
        customdata=points["factor"].tolist(),
        hovertext=[f"× {factor:g}: {format_time(step)}" for factor, step in points.values],
        hoverinfo="text",
    )
    mark = go.Scatter(
        x=[factor],
        y=[theme.seconds(step_ns)],
        mode="markers+text",
        marker={"color": theme.ORANGE, "size": 11},
        text=[f"<b>{format_time(step_ns)}</b>"],
        textposition="top center" if step_ns > recorded_ns else "bottom center",
        cliponaxis=False,
        hoverinfo="skip",
    )
    level = {"xref": "paper", "y": theme.seconds(recorded_ns)}
    return theme.figure(
        [line, mark],
        height=250,
        xaxis={
            "title": {"text": f"Duration of {theme.label(subject)}"},
            "tickprefix": "× ",
            "fixedrange": True,
        },
        yaxis=theme.time_axis("Step time")
        | {"range": [0, 1.15 * theme.seconds(max(points["step_ns"].max(), recorded_ns))], "fixedrange": True},
        shapes=[
            {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": level["y"], "y1": level["y"]}
            | {"line": {"color": theme.SKY, "width": 1.5, "dash": "dash"}}
        ],
        annotations=[level | {"x": 0, "text": "recorded", "showarrow": False, "xanchor": "left", "yanchor": "bottom"}],
        margin={"t": 8},
        hovermode="x",
        showlegend=False,
    )
