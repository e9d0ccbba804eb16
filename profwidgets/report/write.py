"""Writing a report in the format that its file name asks for."""

import os
from pathlib import Path

import msgspec
import pandas as pd

from profwidgets.analysis.comparison import Comparison
from profwidgets.model.errors import ProfileError
from profwidgets.model.profile import Profile, require_profile
from profwidgets.readers.sniff import sniff
from profwidgets.report import content
from profwidgets.report.page import to_html
from profwidgets.report.spreadsheet import to_xlsx


def write_report(path: str | os.PathLike[str], base: Profile | Comparison, candidate: Profile | None = None) -> None:
    """Write a report on one profile, two profiles or a comparison.

    The ending of `path` picks the format: `.html` for one page that needs no kernel and no network, `.xlsx`
    for a sheet per table, or `.json`.
    """
    if not isinstance(base, Comparison):
        require_profile(base, "write_report")
    target = checked_target(path)
    if isinstance(base, Profile) and candidate is None:
        report = content.of_profile(base)
    else:
        is_compared = isinstance(base, Comparison) and candidate is None
        report = content.of_comparison(base if is_compared else Comparison(base, candidate))  # type: ignore[arg-type]
    target.write_bytes(_FORMATS[target.suffix.lower()](report))


def checked_target(path: str | os.PathLike[str]) -> Path:
    target = Path(path).expanduser()
    if target.suffix.lower() not in _FORMATS:
        raise ValueError(f"{target} names no report format. End it in one of: {', '.join(_FORMATS)}.")
    if not target.parent.is_dir():
        raise ValueError(f"The folder {target.parent} does not exist. Create it, or write the report elsewhere.")
    try:
        sniff(target)
    except ProfileError:
        return target
    raise ValueError(f"{target} is a profile, and is not overwritten. Give the report another name.")


def _workbook(report: content.Report) -> bytes:
    summary = pd.DataFrame({report.title: [report.summary, *report.details, *report.warnings]})
    return to_xlsx({"summary": summary} | {section.name: section.table for section in report.sections})


def _json(report: content.Report) -> bytes:
    tables = {section.name: section.table.to_dict("records") for section in report.sections}
    head = {"format": 1, "title": report.title, "summary": report.summary, "warnings": report.warnings}
    return msgspec.json.format(msgspec.json.encode({**head, **report.numbers, "tables": tables}), indent=1)


_FORMATS = {".html": to_html, ".xlsx": _workbook, ".json": _json}
