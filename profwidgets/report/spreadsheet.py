"""Tables for spreadsheets, in which a name from a profile must stay text."""

import pandas as pd


def to_csv(table: pd.DataFrame) -> bytes:
    """Return `table` as CSV. An apostrophe goes before text that a spreadsheet would take for a formula."""
    texts = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    guarded = {
        str(name): table[name].astype("str").str.replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True) for name in texts
    }
    # Excel needs the byte order mark to read UTF-8.
    return table.assign(**guarded).to_csv(index=False).encode("utf-8-sig")
