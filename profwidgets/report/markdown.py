"""A report short enough for a pull request's comment."""

import re

import pandas as pd

from profwidgets.model.units import format_time
from profwidgets.report.content import Report

OPENING = "<!-- profwidgets report -->"
"""It shows in no page, and lets a bot find its earlier comment."""

_MOST_ROWS, _MOST_WARNINGS = 6, 4
_MARKUP = re.compile(r"[\\`*_\[\]<>|~$#@&!]|(?<=\w):(?=//)|(?<=www)\.")


def to_markdown(report: Report) -> bytes:
    tables = {section.name: section.table for section in report.sections}
    blocks = [f"{OPENING}\n### {_plain(report.title)}", _text(report.summary), *map(_text, report.details)]
    if "changes" in tables:
        blocks.append(_table(tables["changes"], "delta_ns", {"what": "What", "text": "Change"}))
    elif len(tables.get("findings", ())):
        blocks.append(_table(tables["findings"], "gain_ns", {"title": "Finding", "advice": "Advice"}))
    warnings = [f"- {_plain(warning)}" for warning in report.warnings[:_MOST_WARNINGS]]
    if len(report.warnings) > _MOST_WARNINGS:
        warnings.append(f"- … and {len(report.warnings) - _MOST_WARNINGS} more warnings.")
    return ("\n\n".join(filter(None, [*blocks, "\n".join(warnings)])) + "\n").encode(errors="backslashreplace")


def _table(table: pd.DataFrame, time: str, columns: dict[str, str]) -> str:
    rows = [["Per step", *columns.values()], ["---:", *["---"] * len(columns)]]
    is_change = time == "delta_ns"
    for row in table.head(_MOST_ROWS).to_dict("records"):
        rows.append([format_time(row[time], signed=is_change), *(_text(row[name], in_table=True) for name in columns)])
    if is_change and len(rest := table.iloc[_MOST_ROWS:]):
        rows.append([format_time(rest[time].sum(), signed=True), "", f"{len(rest)} smaller"])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _text(sentence: str, *, in_table: bool = False) -> str:
    """Keep the names that a sentence quotes as code, in which nothing is markup but a table's bar."""
    pieces = " ".join(sentence.split()).split("`")
    if len(pieces) % 2 == 0 or not all(pieces[1::2]):
        return _plain(sentence)
    bar = "\\|" if in_table else "|"
    return "`".join(piece.replace("|", bar) if place % 2 else _escaped(piece) for place, piece in enumerate(pieces))


def _plain(text: str) -> str:
    return _escaped(" ".join(text.split()))


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
