"""What the boxes and arrows of a cluster graph say, and what their hover boxes add."""

import textwrap
from collections.abc import Callable
from typing import Any

import pandas as pd

from profwidgets.meaning.operator_types import short_type
from profwidgets.model.prose import cut
from profwidgets.model.units import format_bytes, format_count, format_time
from profwidgets.views import theme

FORMATS: dict[str, Callable[[float], str]] = {
    "time_ns": format_time,
    "saved_ns": format_time,
    "saved_bytes": format_bytes,
    "saved_launches": lambda count: f"{format_count(count)} launch{'es' * (count != 1)}",
}
_HOVER_WIDTH = 64


def cluster_lines(cluster: Any, measure: str) -> list[str]:
    """Return the lines in a closed cluster's box, as plain text."""
    value = getattr(cluster, measure)
    facts = [f"{cluster.size} ops" if cluster.size > 1 else cut(cluster.shape.replace(",", "×"), 18)]
    if pd.notna(value) and value:
        facts.append(("saves " if measure != "time_ns" else "") + FORMATS[measure](value))
    if cluster.hidden:
        facts.append(f"+{cluster.hidden}")
    return list(filter(None, [cut(cluster.operators) or "?", " · ".join(filter(None, facts))]))


def operator_lines(operator: Any) -> list[str]:
    time = f" · {format_time(operator.time_ns)}" if pd.notna(operator.time_ns) else ""
    return [cut(short_type(operator.op_type)) + time]


def cluster_facts(cluster: Any) -> list[str]:
    """Return sentences on a row of `Fusion.clusters`."""
    facts = [f"It takes {format_time(cluster.time_ns)}."] if pd.notna(cluster.time_ns) else []
    if cluster.size > 1:
        known = [name for name in FORMATS if name != "time_ns" and pd.notna(getattr(cluster, name))]
        facts.append(f"Estimated saving: {', '.join(FORMATS[name](getattr(cluster, name)) for name in known)}.")
    if cluster.enabled:
        facts.append(f"Instructions: {cluster.instructions}; inputs + outputs: {cluster.inputs} + {cluster.outputs}.")
    return facts


def cluster_hover(cluster: Any) -> str:
    title = f"Cluster #{cluster.id}" + (f", of pattern {cluster.pattern}" if pd.notna(cluster.pattern) else "")
    lines = [cluster.operators, *[cluster.name] * (cluster.size == 1 and not cluster.name.endswith(cluster.operators))]
    lines += [f"Shape [{cluster.shape}]"] * bool(cluster.shape) + cluster_facts(cluster)
    lines += ["Vector fusion is not enabled for it."] * (not cluster.enabled)
    lines += [f"Edges out of view: {cluster.hidden}. Click to go there."] * bool(cluster.hidden)
    return _hover(title, lines)


def operator_hover(operator: Any) -> str:
    inputs = ", ".join(f"[{shape}]" for shape in operator.input_shapes.split(";") if shape)
    lines = [operator.name] * (operator.name != operator.op_type)
    lines += [f"Reads {inputs} {operator.input_dtype}"] * bool(inputs)
    lines += [f"Writes [{operator.shape}] {operator.dtype}"] * bool(operator.shape)
    lines += [f"It takes {format_time(operator.time_ns)}."] if pd.notna(operator.time_ns) else []
    return _hover(f"{operator.op_type} #{operator.id}", lines)


def link_hover(link: Any, is_inferred: bool) -> str:
    lines = [f"Because {link.reason}."] if link.rule else []
    lines += [f"It carries {format_bytes(link.bytes)}."] if pd.notna(link.bytes) else []
    lines += ["This edge is inferred."] * is_inferred
    return _hover(f"Not fused (rule: {link.rule})" if link.rule else "Fused", lines)


def _hover(title: str, lines: list[str]) -> str:
    pieces = [piece for line in lines for piece in textwrap.wrap(line[: 6 * _HOVER_WIDTH], _HOVER_WIDTH)]
    return "<br>".join([f"<b>{theme.label(title, _HOVER_WIDTH)}</b>", *(theme.label(p, _HOVER_WIDTH) for p in pieces)])
