"""Numbers as spreadsheets in any locale write them."""

import re
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from profwidgets.model.errors import ProfileError
from profwidgets.readers.ascend.csv_file import CsvTable

_UNUSUAL = r"[^\d.N/AeE+-]|\..*\."
_PLAIN = r"-?\d+(?:{0}\d*)?(?:[eE][+-]?\d+)?"
_GROUPED = r"-?[1-9]\d{{0,2}}(?:[{1} '" "\xa0\u202f" r"]\d{{3}})+(?:{0}\d*)?"
_FORMS = {mark: f"{_PLAIN}|{_GROUPED}".format(re.escape(mark), grouping) for mark, grouping in (".,", ",.")}


def with_plain_numbers(table: CsvTable, columns: Sequence[str]) -> pd.DataFrame:
    """Return the cells with the numbers in `columns` written with a decimal point and no grouping.

    `1,234` and `1.234` can be read in two ways, so they follow what the other cells prove. A column can differ from
    the rest: the profiler ends start times in a tab, which makes a spreadsheet keep them as text.
    """
    if not any(
        pc.any(pc.match_substring_regex(pa.array(table.cells[name], pa.large_string()), _UNUSUAL)).as_py()
        for name in columns
    ):
        return table.cells
    cells = pd.concat({column: table.cells[column] for column in columns})
    fits_point, fits_comma = (cells.str.fullmatch(form) for form in _FORMS.values())
    has_comma, has_point = (cells.str.contains(mark, regex=False) for mark in ",.")
    only_point, only_comma, both = fits_point & ~fits_comma, fits_comma & ~fits_point, fits_point & fits_comma
    commas_group = (only_point & has_comma).any()
    commas_are_decimal = only_comma.any() or (table.delimiter != "," and not commas_group and (both & has_comma).any())

    def in_column(proof: pd.Series) -> pd.Series:
        return proof.groupby(level=0).transform("any")

    keeps_points, uses_commas = in_column(only_point & has_point), in_column(fits_comma & has_comma)
    unclear = both & has_comma & (commas_group == commas_are_decimal)
    unclear |= both & has_point & commas_are_decimal & (keeps_points == uses_commas)
    if unclear.any():
        place = unclear.index[unclear][0][1]
        raise ProfileError(
            f"{table.path}, line {table.cells['line'][place]}: the mark in {cells[unclear].iloc[0]!r} may stand for "
            "decimals or thousands. Load the file that the profiler wrote, or save it with decimal points only."
        )
    by_comma = only_comma | (both & commas_are_decimal & ~(has_point & keeps_points))
    plain = cells.mask(fits_point, cells.str.replace(r"[^\d.eE+-]", "", regex=True))
    plain = plain.mask(by_comma, cells.str.replace(r"[^\d,eE+-]", "", regex=True).str.replace(",", "."))
    return table.cells.assign(**{column: plain[column] for column in columns})


def plain_floats(cells: pd.Series) -> "pd.Series[float]":
    """Return cells that are written with a decimal point as numbers, and any other as NaN."""
    texts = pa.array(cells, pa.large_string())
    is_number = pc.match_substring_regex(texts, f"^{_PLAIN.format(re.escape('.'))}$")
    return pd.Series(pc.if_else(is_number, texts, None).cast(pa.float64()).to_numpy(zero_copy_only=False), cells.index)
