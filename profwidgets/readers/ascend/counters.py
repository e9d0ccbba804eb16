"""The hardware's counters for each kernel, under one name for the CSV files and the database."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from profwidgets.model.arrays import Ints
from profwidgets.model.errors import ProfileError
from profwidgets.readers.ascend.csv_file import CsvTable
from profwidgets.readers.ascend.csv_numbers import plain_floats, with_plain_numbers
from profwidgets.readers.ascend.sqlite_file import Database

# A unit's own time is left out, since it is its ratio times the core's total.
HEADING = re.compile(r"(aicore|aiv)_time\b|(?!.*_time\b)(aic|aiv|cube|mac|vec|scalar|mte\d|icache|memory)_")
_TOTALS = {"aicore_time": "aic_total_ns", "aiv_time": "aiv_total_ns"}
_DATABASE_TOTALS = {"aic_total_time": "aic_total_ns", "aiv_total_time": "aiv_total_ns"}


def of_table(table: CsvTable) -> pd.DataFrame:
    """Return a row for each of the table's; NaN where a cell is no number."""
    headings = [heading for heading in map(str, table.cells) if HEADING.match(heading)]
    try:
        columns = {heading: _plain_numbers(table.cells[heading]) for heading in headings}
    except pa.ArrowInvalid:
        cells = table.cells.assign(**dict.fromkeys(headings, ""))
        with suppress(ProfileError):  # a counter that can be read in two ways is no reason to refuse the times
            cells = with_plain_numbers(table, headings)
        columns = {name: plain_floats(cells[name]).to_numpy(np.float32) for name in headings}
    named = {
        _TOTALS.get(name, name): values * 1000 if name in _TOTALS else values
        for name, values in zip(
            (heading.partition("(")[0].strip() for heading in columns), columns.values(), strict=True
        )
    }
    return pd.DataFrame(named, index=table.cells.index)


def _plain_numbers(cells: pd.Series) -> np.ndarray:
    texts = pa.array(cells)
    known = pc.if_else(pc.is_in(texts, pa.array(["", "N/A"])), None, texts)
    return np.asarray(known.cast(pa.float32()).to_numpy(zero_copy_only=False))


def of_database(database: Database, task_ids: Ints) -> pd.DataFrame:
    """Return a row for each kernel that has counters, indexed by its place in `task_ids`."""
    wanted = {
        number: _DATABASE_TOTALS.get(name, name)
        for number, name in database.strings_used("TASK_PMU_INFO", "name").items()
        if name in _DATABASE_TOTALS or HEADING.match(name)
    }
    if not wanted:
        return pd.DataFrame()
    tasks, names, values = database.measurements("TASK_PMU_INFO", "globalTaskId", "name", list(wanted))
    task_codes, distinct = pd.factorize(tasks)
    cells = np.full((len(distinct) + 1, len(wanted)), np.nan, dtype=np.float32)
    cells[task_codes, pd.Index(list(wanted)).get_indexer(pd.Index(names))] = values
    places = pd.Index(distinct).get_indexer(pd.Index(task_ids))
    rows = np.flatnonzero(places >= 0)
    return pd.DataFrame(cells[places[rows]], index=rows, columns=list(wanted.values()))
