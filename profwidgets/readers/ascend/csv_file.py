"""Ascend's CSV files, also after a spreadsheet has saved them again."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd

from profwidgets.model.errors import ProfileError
from profwidgets.readers.files import Blocks

_DELIMITERS = ",;\t|"
_TITLE_LINES = 50
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class CsvTable:
    """The wanted columns as text, and `line`, the row's place in the file. `short_lines` lacked cells."""

    path: Path
    cells: pd.DataFrame
    short_lines: list[int]
    delimiter: str


def column_key(heading: str) -> str:
    """Return a heading without the case and spacing that versions and people change."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", heading)).lower()


def find_header(lines: Sequence[str], wanted: Mapping[str, Sequence[str]]) -> tuple[int, str] | None:
    """Return the line that has a heading for each of `wanted`, and its delimiter."""
    for number, line in enumerate(lines[:_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            headings = {column_key(cell).strip('"') for cell in line.split(delimiter)}
            if all(headings & set(map(column_key, names)) for names in wanted.values()):
                return number, delimiter
    return None


def read_csv(path: Path, required: Mapping[str, Sequence[str]], optional: Mapping[str, Sequence[str]]) -> CsvTable:
    """Read columns by any of their headings. An optional column that the file lacks is empty."""
    lines = _lines(path)
    try:
        top = list(islice(lines, _TITLE_LINES))
        if (header := find_header(top, required)) is None:
            needed = ", ".join(names[0] for names in required.values())
            raise ProfileError(f"{path} lacks one of the columns {needed}. Load the file that the profiler wrote.")
        skipped, delimiter = header
        reader = csv.reader(chain(top[skipped:], lines), delimiter=delimiter, skipinitialspace=delimiter != "\t")
        headings = [column_key(heading) for heading in next(reader)]
        places = {
            column: headings.index(found[0])
            for column, names in {**required, **optional}.items()
            if (found := [key for key in map(column_key, names) if key in headings])
        }
        width, wanted_cells = max(np.flatnonzero(headings)) + 1, itemgetter(*places.values())
        short_lines: list[int] = []

        def whole_rows() -> Iterator[tuple[object, ...]]:
            for row in reader:
                if len(row) >= width:
                    yield (skipped + reader.line_num, *wanted_cells(row))
                elif "".join(row).strip():
                    short_lines.append(skipped + reader.line_num)

        rows, columns = whole_rows(), ["line", *places]
        chunks = [pd.DataFrame(chunk, columns=columns) for chunk in iter(lambda: list(islice(rows, _ROWS_AT_ONCE)), [])]
    except UnicodeDecodeError:
        raise ProfileError(f"{path} is not in the UTF-8 encoding. Save it again as 'CSV UTF-8'.") from None
    except csv.Error as error:
        raise ProfileError(
            f"{path} is not a valid CSV file ({error}). Load the file that the profiler wrote."
        ) from None
    cells = pd.concat(chunks, ignore_index=True) if chunks else pd.DataFrame(columns=columns)
    cells = cells.assign(**{column: cells[column].astype("str").str.strip() for column in places})
    # Empty rows and repeated headers come from pasting sheets together.
    first = next(iter(required))
    is_header = cells[first].str.replace(r"[\s_]", "", regex=True).str.lower() == headings[places[first]]
    cells = cells[(cells[list(places)] != "").any(axis="columns") & ~is_header].reset_index(drop=True)
    return CsvTable(path, cells.assign(**dict.fromkeys(optional.keys() - places, "")), short_lines, delimiter)


def _lines(path: Path) -> Iterator[str]:
    rest = ""
    for text in codecs.iterdecode(Blocks(path), "utf-8-sig"):
        *lines, rest = io.StringIO(rest + text, newline="").readlines()
        if len(rest) > csv.field_size_limit() * 64:
            raise csv.Error("a line is too long")
        yield from lines
    yield rest
