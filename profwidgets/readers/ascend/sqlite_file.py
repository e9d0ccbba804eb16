"""Read-only access to a profiler's SQLite file, whose tables and columns vary with version and level."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from profwidgets.model import labels
from profwidgets.model.arrays import Ints
from profwidgets.model.errors import ProfileError

SQLITE_MAGIC = b"SQLite format 3\0"


class Database:
    """A table that is absent reads as empty, and a column that is absent as -1 or the empty text."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def integers(self, table: str, columns: str) -> pd.DataFrame:
        names = columns.split()
        cells = np.fromiter(chain.from_iterable(self._select(table, names, "INTEGER", "-1")), dtype=np.int64)
        return pd.DataFrame(cells.reshape(-1, len(names)), columns=names)

    def texts(self, table: str, columns: str) -> list[tuple[str, ...]]:
        return list(self._select(table, columns.split(), "TEXT", "''"))

    def mapping(self, table: str, columns: str) -> dict[str, str]:
        return {row[0]: row[1] for row in self.texts(table, columns)}

    def strings(self, ids: pd.Series | Ints) -> pd.Categorical:
        """Resolve ids through `STRING_IDS`."""
        distinct, codes = np.unique(ids, return_inverse=True)
        return labels.from_codes(codes, [self._strings.get(str(number), "") for number in distinct])

    @cached_property
    def _strings(self) -> dict[str, str]:
        return self.mapping("STRING_IDS", "id value")

    def _select(self, table: str, names: list[str], as_type: str, default: str) -> Iterator[tuple[str, ...]]:
        if table not in self.tables:
            return iter(())
        present = {row[1].lower() for row in self._connection.execute(f'PRAGMA table_info("{table}")')}
        cells = [f'COALESCE(CAST("{n}" AS {as_type}), {default})' if n.lower() in present else default for n in names]
        return self._connection.execute(f'SELECT {", ".join(cells)} FROM "{table}"')


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    try:
        # Without `immutable`, SQLite may make lock and journal files beside the user's.
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)) as connection:
            yield Database(connection)
    except sqlite3.Error as error:
        raise ProfileError(f"{path} cannot be read as a database ({error}). Export or copy it again.") from None
