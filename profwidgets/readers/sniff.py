"""Telling what a file is from its first bytes."""

import codecs
import re
from pathlib import Path

from profwidgets.model.errors import ProfileError
from profwidgets.readers import files, kineto
from profwidgets.readers.ascend import kernel_table
from profwidgets.readers.ascend.csv_file import find_header
from profwidgets.readers.ascend.database import has_events
from profwidgets.readers.ascend.sqlite_file import SQLITE_MAGIC, open_database
from profwidgets.readers.chrome import pieces
from profwidgets.readers.source import Source

_HEAD_BYTES = 64 << 10
_RANK_IN_NAME = re.compile(r"rank[-_]?(\d{1,6})(?!\d)", re.IGNORECASE)
_EXPECTED = (
    "Give a PyTorch or Chrome trace (.json, .json.gz), an Ascend output folder or database, "
    "a kernel_details.csv or op_summary.csv, or a folder or archive of these."
)


class NotAProfileError(ProfileError):
    """The file is something else, so it is passed over in a folder."""


def rank_in_name(*names: str) -> int | None:
    return next((int(found[1]) for name in names if (found := _RANK_IN_NAME.search(name))), None)


def sniff(path: Path) -> Source:
    """Return the source that `path` is on its own."""
    head = files.head(path, _HEAD_BYTES)
    text = head.removeprefix(codecs.BOM_UTF8).lstrip()
    if not text:
        raise ProfileError(f"{path} is empty. The job may have died before the profiler wrote it; record it again.")
    if head.startswith(SQLITE_MAGIC):
        return _database(path)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ProfileError(
            f"{path} is in the UTF-16 or UTF-32 encoding, and profiles are UTF-8. Save it again as UTF-8."
        )
    if text.startswith((b"{", b"[")) and (source := _trace(path, head, text)):
        return source
    lines = head.decode("utf-8-sig", errors="replace").splitlines()
    if find_header(lines, kernel_table.REQUIRED):
        return Source(path, kernel_tables=(path,))
    if find_header(lines, {"core": ["Accelerator Core", "Task Wait Time(us)"]}):
        lacking = [names[0] for key, names in kernel_table.REQUIRED.items() if not find_header(lines, {key: names})]
        raise ProfileError(f"{path} lacks the column {' and '.join(lacking)}. Load the file that the profiler wrote.")
    if b'"schemaVersion"' in head or b'"traceEvents"' in head:
        raise ProfileError(
            f"{path} starts like a trace, but is cut short before its events, or has other text before its JSON. "
            "Record or copy it again."
        )
    raise NotAProfileError(f"{path} is not a profile: it has no trace events and no table of kernels. {_EXPECTED}")


def nothing_found(path: Path) -> ProfileError:
    return ProfileError(f"{path} holds no profile. {_EXPECTED}")


def _database(path: Path) -> Source:
    with open_database(path) as database:
        if not has_events(database):
            raise NotAProfileError(f"{path} is a database, but not one of profiler events. {_EXPECTED}")
    return Source(path, database=path)


def _trace(path: Path, head: bytes, text: bytes) -> Source | None:
    if text.startswith(b"["):
        return Source(path, traces=(path,)) if b'"ph"' in head else None
    if b'"nodes"' in head and b'"schema"' in head and pieces.events_start(head) is None:
        raise NotAProfileError(
            f"{path} is an execution trace: a graph of operators with no times. Open it with load_graph, "
            "and give load the profiler's trace of the same run."
        )
    if pieces.events_start(head) is None and len(head) >= _HEAD_BYTES:
        head = files.head(path, pieces.MAX_HEADER_BYTES)
    if (start := pieces.events_start(head)) is None:
        return None
    is_merged = re.search(rb'"rank"\s*:', head[start:])
    rank = None if is_merged else kineto.header_rank(head[:start].decode("utf-8", errors="replace"))
    return Source(path, traces=(path,), rank=rank)
