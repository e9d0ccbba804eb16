"""Opening a profiler's SQLite file without changing it or its folder."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from urllib.parse import quote

from profwidgets.model.errors import Problem, ProfileError

SQLITE_MAGIC = b"SQLite format 3\0"


def file_uri(path: PurePath) -> str:
    """SQLite refuses a URI that names a host, so a Windows share's server goes into the path."""
    absolute = path.as_posix() if path.as_posix().startswith("/") else f"/{path.as_posix()}"
    return "file://" + quote(os.fsencode(absolute), safe="/:")


@contextmanager
def connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        # Without `immutable`, SQLite may make lock and journal files beside the user's.
        with closing(sqlite3.connect(f"{file_uri(path.resolve())}?mode=ro&immutable=1", uri=True)) as connection:
            connection.text_factory = lambda text: text.decode(errors="replace")
            yield connection
    except (sqlite3.Error, UnicodeDecodeError) as error:  # its message quotes the damaged schema
        raise ProfileError(f"{path} cannot be read as a database ({error}). Export or copy it again.") from None


def table_names(connection: sqlite3.Connection) -> set[str]:
    return {str(name) for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def column_names(connection: sqlite3.Connection, table: str) -> set[str]:
    """Return them in lower case, as SQLite ignores theirs."""
    return {row[1].lower() for row in connection.execute(f'PRAGMA table_info("{table}")')}


def unread_changes(path: Path) -> list[Problem]:
    if (log := path.with_name(path.name + "-wal")).exists() and log.stat().st_size:
        return [Problem(str(path), "the changes in its -wal file were not read; close the program that has it open")]
    return []
