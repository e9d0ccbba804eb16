"""The readers of Nsight Systems, rocprofv3 and XLA on real files repeated to two sizes."""

import gzip
import json
import shutil
import sqlite3
import statistics
import tempfile
import time
import warnings
from contextlib import closing
from functools import partial
from pathlib import Path

from harness import ROOT, SHARED

import profwidgets as pw
from profwidgets.readers.system.nsight.events import TABLES
from profwidgets.readers.xla.messages import parse

DATA = SHARED / "data"
APART_NS = 20 * 10**9  # longer than any of the recordings
TURNS = 3


def nsight(folder: Path, times: int) -> Path:
    path = shutil.copyfile(DATA / "nsys/before.sqlite", folder / f"{times}.sqlite")
    with closing(sqlite3.connect(path)) as connection, connection:
        for table in TABLES:
            if not (columns := [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]):
                continue
            (last,) = connection.execute(f"SELECT max(rowid) FROM {table}").fetchone()
            for turn in range(1, times):
                moved = {name: f"{name} + {turn * APART_NS}" for name in ("start", "end", "correlationId")}
                cells = ", ".join((moved | {"text": f"text || {turn}"}).get(name, name) for name in columns)
                connection.execute(f"INSERT INTO {table} SELECT {cells} FROM {table} WHERE rowid <= ?", (last,))
    return path


def rocprof(folder: Path, times: int) -> Path:
    document = json.loads(gzip.decompress((DATA / "rocprof/results.json.gz").read_bytes()))
    (process,) = document["rocprofiler-sdk-tool"]
    first = process["buffer_records"]["kernel_dispatch"][:10_000]
    used = {record["dispatch_info"]["kernel_id"] for record in first}
    process["kernel_symbols"] = [symbol for symbol in process["kernel_symbols"] if symbol["kernel_id"] in used]
    process["buffer_records"]["kernel_dispatch"] = [
        record | {key: record[key] + turn * APART_NS for key in ("start_timestamp", "end_timestamp")}
        for turn in range(times)
        for record in first
    ]
    (path := folder / f"{times}_results.json").write_text(json.dumps(document))
    return path


def session(folder: Path) -> Path:
    shutil.unpack_archive(ROOT / "tests/readers/xla/recordings/before.tar.xz", folder)
    return folder / "plugins/profile/session"


def xplane(folder: Path, times: int) -> Path:
    space = parse("Space", (session(folder) / "host.xplane.pb").read_bytes())
    for plane in space.planes:
        for place, content in enumerate(plane.lines):
            line = parse("Line", content)
            for turn in range(1, times):
                later = parse("Line", content).events
                for event in later:
                    event.offset_ps += turn * APART_NS * 1000
                line.events.extend(later)
            plane.lines[place] = line.SerializeToString()
    (path := folder / f"{times}.xplane.pb").write_bytes(space.SerializeToString())
    return path


def xla_json(folder: Path, times: int) -> Path:
    events = json.loads(gzip.decompress((session(folder) / "host.trace.json.gz").read_bytes()))["traceEvents"]
    spans = [e | {"ts": e["ts"] + turn * APART_NS // 1000} for turn in range(times) for e in events if "ts" in e]
    names = [event for event in events if event.get("ph") == "M"]
    (path := folder / f"{times}.json").write_text(json.dumps({"traceEvents": names + spans}))
    return path


def medians(*sides) -> list[float]:
    def seconds(side):
        start = time.perf_counter()
        side()
        return time.perf_counter() - start

    turns = [[seconds(side) for side in sides] for _ in range(TURNS)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def main(folder: Path) -> None:
    warnings.simplefilter("ignore", pw.ProfileWarning)
    for make, times in ((nsight, 4), (rocprof, 1), (xplane, 10), (xla_json, 10)):
        paths = [make(folder, times), make(folder, 10 * times)]
        small, large = medians(*(partial(pw.load, path, cache=False) for path in paths))
        size = paths[1].stat().st_size / 1e6
        print(f"{make.__name__}: {small:.2f} s, and {large:.2f} s on {size:.0f} MB: {large / small:.1f}×", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
