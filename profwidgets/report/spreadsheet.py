"""Tables for spreadsheets, in which a name from a profile must stay text."""

import io
import math
from collections.abc import Mapping

import pandas as pd
import xlsxwriter

_MOST_ROWS = 2**20 - 1  # a sheet's limit, less the headings
_WIDEST_COLUMN = 70  # characters; a wider name would push its numbers off the screen


def to_csv(table: pd.DataFrame) -> bytes:
    """Return `table` as CSV. An apostrophe goes before text that a spreadsheet would take for a formula."""
    texts = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    guarded = {
        str(name): table[name].astype("string").str.replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True)
        for name in texts
    }
    # Excel needs the byte order mark to read UTF-8.
    return table.assign(**guarded).to_csv(index=False).encode("utf-8-sig")


def to_xlsx(sheets: Mapping[str, pd.DataFrame]) -> bytes:
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        bold, whole, fine = (
            book.add_format(f) for f in ({"bold": True}, {"num_format": "#,##0"}, {"num_format": "0.00"})
        )
        for name, table in sheets.items():
            sheet = book.add_worksheet(name)
            for column, (heading, values) in enumerate(table.head(_MOST_ROWS).items()):
                is_number = pd.api.types.is_numeric_dtype(values)
                is_fraction = pd.api.types.is_float_dtype(values) and not str(heading).endswith(("_ns", "bytes"))
                longest = (
                    0
                    if is_number or values.empty
                    else min(values.astype("str").str.len().fillna(0).max(), _WIDEST_COLUMN)
                )
                sheet.set_column(column, column, max(longest, len(str(heading)), 10) + 3)
                sheet.write_string(0, column, str(heading), bold)
                for row, value in enumerate(values.tolist(), start=1):
                    if pd.isna(value):
                        continue
                    if is_number and not isinstance(value, bool) and math.isfinite(value):
                        sheet.write_number(row, column, value, fine if is_fraction else whole)
                    else:
                        sheet.write_string(row, column, str(value))  # `write` would make formulas and links of names
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, min(len(table), _MOST_ROWS), len(table.columns) - 1)
    return content.getvalue()
