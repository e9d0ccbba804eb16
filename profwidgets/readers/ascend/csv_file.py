"""Ascend's CSV files, also after a spreadsheet has saved them again."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from profwidgets.model.errors import ProfileError
from profwidgets.readers.files import Blocks

_DELIMITERS = ",;\t|"
_TITLE_LINES = 50  # more than anyone types above a table
_ROWS_AT_ONCE = 20_000  # bounds the cells that are Python objects at one time


@dataclass(frozen=True)
class CsvTable:
    """The wanted columns as text, and `line`, the row's place in the file. `short_lines` lacked cells."""

    path: Path
    cells: pd.DataFrame
    short_lines: list[int]
    delimiter: str


@lru_cache(maxsize=4096)
def column_key(heading: str) -> str:
    """Return a heading without the case and spacing that versions and people change."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", heading)).lower()


def find_header(lines: Sequence[str], wanted: Mapping[str, Sequence[str]]) -> tuple[int, str] | None:
    """Return the line that has a heading for each of `wanted`, and its delimiter."""
    for number, line in enumerate(lines[:_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            if len(cells := line.split(delimiter)) < len(wanted):
                continue
            headings = {column_key(cell).strip('"') for cell in cells}
            if all(headings & set(map(column_key, names)) for names in wanted.values()):
                return number, delimiter
    return None


def read_csv(
    path: Path,
    required: Mapping[str, Sequence[str]],
    optional: Mapping[str, Sequence[str]],
    also: re.Pattern[str] | None = None,
) -> CsvTable:
    """Read columns by any of their headings. An optional column that the file lacks is empty.

    The columns whose heading matches `also` are read too, under that heading in lower case.
    """
    lines = _lines(path)
    try:
        top = list(islice(lines, _TITLE_LINES))
        if (header := find_header(top, required)) is None:
            needed = ", ".join(names[0] for names in required.values())
            raise ProfileError(f"{path} lacks one of the columns {needed}. Load the file that the profiler wrote.")
        skipped, delimiter = header
        reader = csv.reader(chain(top[skipped:], lines), delimiter=delimiter, skipinitialspace=delimiter != "\t")
        written = [unicodedata.normalize("NFKC", heading).strip().lower() for heading in next(reader)]
        headings = list(map(column_key, written))
        places = {
            column: headings.index(found[0])
            for column, names in {**required, **optional}.items()
            if (found := [key for key in map(column_key, names) if key in headings])
        }
        places |= {heading: place for place, heading in enumerate(written) if also and also.match(heading)}
        width, wanted_cells = max(np.flatnonzero(headings)) + 1, itemgetter(*places.values())
        short_lines: list[int] = []

        def whole_rows() -> Iterator[tuple[Any, ...]]:
            for row in reader:
                if len(row) >= width:
                    yield (skipped + reader.line_num, *wanted_cells(row))
                elif "".join(row).strip():
                    short_lines.append(skipped + reader.line_num)

        rows, lines_read, texts = whole_rows(), list[int](), [list[pa.Array]() for _ in places]
        while chunk := list(islice(rows, _ROWS_AT_ONCE)):
            numbers, *columns = zip(*chunk, strict=True)
            lines_read += numbers
            for arrays, column in zip(texts, columns, strict=True):
                arrays.append(pc.utf8_trim_whitespace(pa.array(column, pa.large_string())))
    except UnicodeDecodeError:
        raise ProfileError(f"{path} is not in the UTF-8 encoding. Save it again as 'CSV UTF-8'.") from None
    except csv.Error as error:
        raise ProfileError(
            f"{path} is not a valid CSV file ({error}). Load the file that the profiler wrote."
        ) from None
    table = pa.table([pa.chunked_array(arrays, pa.large_string()) for arrays in texts], names=list(places))
    # Empty rows and repeated headers come from pasting sheets together.
    first = next(iter(required))
    is_header = pc.equal(pc.utf8_lower(pc.replace_substring_regex(table[first], r"[\s_]", "")), headings[places[first]])
    has_text = reduce(pc.or_, [pc.not_equal(column, "") for column in table.columns])
    table = table.append_column("line", pa.array(lines_read, pa.int64())).filter(pc.and_not(has_text, is_header))
    cells = table.to_pandas(use_threads=False).assign(**dict.fromkeys(optional.keys() - places, ""))
    return CsvTable(path, cells, short_lines, delimiter)


def _lines(path: Path) -> Iterator[str]:
    rest = ""
    for text in codecs.iterdecode(Blocks(path), "utf-8-sig"):
        *lines, rest = io.StringIO(rest + text, newline="").readlines()
        if len(rest) > csv.field_size_limit() * 64:
            raise csv.Error("a line is too long")
        yield from lines
    yield rest
