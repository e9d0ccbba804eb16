"""Damage each real profile in the ways that a load should notice, and count how many it does.

python scripts/damage_profiles.py ../shared/data
"""

import gzip
import json
import sqlite3
import sys
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from shutil import copyfile, copytree
from tempfile import TemporaryDirectory
from typing import Any

import profwidgets as pw

Events = list[dict[str, Any]]
Damaged = Iterator[tuple[str, Path]]

DEVICE_CATEGORIES = ("kernel", "Kernel", "gpu_memcpy", "gpu_memset", "Memcpy", "Memset", "cuda_sync")
DATABASE_DAMAGE = {
    "last third of the kernels lost": "DELETE FROM TASK WHERE rowid IN "
    "(SELECT rowid FROM TASK ORDER BY startNs DESC LIMIT (SELECT count(*) / 3 FROM TASK))",
    "no device events": "DELETE FROM TASK; DELETE FROM COMMUNICATION_OP",
    "a false duration": "UPDATE TASK SET endNs = endNs + 1000000000 WHERE globalTaskId = "
    "(SELECT min(globalTaskId) FROM COMPUTE_TASK_INFO)",
    "every kernel a tenth shorter": "UPDATE TASK SET endNs = endNs - (endNs - startNs) / 10",
}


def is_kernel(event: dict[str, Any]) -> bool:
    return event.get("cat") in ("kernel", "Kernel") or event.get("args", {}).get("Task Type") == "AI_CORE"


def kernels(events: Events) -> Events:
    return sorted(filter(is_kernel, events), key=lambda event: float(event["ts"]))


def marks(events: Events) -> Events:
    found = [e for e in events if e.get("name", "").startswith("ProfilerStep#") and e["cat"] != "gpu_user_annotation"]
    return sorted(found, key=lambda event: float(event["ts"]))


def changed(events: Events, chosen: Events, change: Callable[[dict[str, Any]], Events]) -> Events | None:
    """Return None where the profile has nothing to damage in this way."""
    places = set(map(id, chosen))
    return [new for event in events for new in (change(event) if id(event) in places else [event])] if chosen else None


def with_stub(mark: dict[str, Any]) -> Events:
    name = f"ProfilerStep#{int(mark['name'].partition('#')[2]) + 1}"
    return [mark, mark | {"name": name, "ts": float(mark["ts"]) + mark["dur"] + 1, "dur": 30}]


def damaged_traces(events: Events) -> dict[str, Events | None]:
    work, steps = kernels(events), marks(events)
    on_device = [e for e in events if e.get("cat") in DEVICE_CATEGORIES or "Task Type" in e.get("args", {})]
    has_vendors_lane = any(event.get("name") == "Computing" for event in events)
    unknown = {"ph": "b", "cat": "request", "name": "request", "id": 1, "pid": 1, "tid": 1, "ts": 1}
    return {
        "last third of the kernels lost": changed(events, work[len(work) * 2 // 3 :], lambda _: []),
        "no device events": changed(events, on_device, lambda _: []),
        "a false duration": changed(events, work[: len(work) // 2][-1:], lambda e: [e | {"dur": e["dur"] + 10**8}]),
        "marks a hundredth as long": changed(events, steps, lambda e: [e | {"dur": e["dur"] / 100}]),
        "a stub of a step": changed(events, steps[-1:], with_stub),
        "every kernel a tenth shorter": changed(
            events, work if has_vendors_lane else [], lambda e: [e | {"dur": e["dur"] * 0.9}]
        ),
        "an unread kind of event": [*events, unknown],
    }


def of_trace(path: Path, scratch: Path) -> Damaged:
    trace = json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
    is_bare = isinstance(trace, list)
    for name, events in damaged_traces(trace if is_bare else trace["traceEvents"]).items():
        if events is not None:
            (scratch / "trace.json").write_text(json.dumps(events if is_bare else trace | {"traceEvents": events}))
            yield name, scratch / "trace.json"
    with zipfile.ZipFile(scratch / "twice.zip", "w") as archive:
        for _ in range(2):
            archive.write(path, path.name)
    yield "a member twice in an archive", scratch / "twice.zip"


def of_database(path: Path, scratch: Path) -> Damaged:
    for place, (name, statements) in enumerate(DATABASE_DAMAGE.items()):
        folder = copytree(path.parent, scratch / str(place), copy_function=copyfile)
        folder.chmod(0o700)
        with closing(sqlite3.connect(folder / path.name)) as database:
            database.executescript(statements)
        yield name, folder


def of_kernel_table(path: Path, scratch: Path) -> Damaged:
    lines = path.read_text().splitlines()
    (scratch / path.name).write_text("\n".join(lines[: len(lines) * 2 // 3]))
    copyfile(path.with_name("step_trace_time.csv"), scratch / "step_trace_time.csv")
    yield "last third of the kernels lost", scratch


def is_noticed(path: Path) -> bool:
    try:
        return bool(pw.load(path, cache=False).problems)
    except pw.ProfileError:
        return True


def main(data: Path) -> None:
    traces = ["kineto/**/*.json.gz", "graphs/*/trace.json.gz", "serving/[sv]*/*.json.gz", "ascend/**/trace_view.json"]
    ways = dict.fromkeys([*traces, "ascend/**/msprof_*_1.json"], of_trace)
    ways |= {"ascend/**/ascend_pytorch*.db": of_database, "ascend/**/kernel_details.csv": of_kernel_table}
    tried, caught = Counter[str](), Counter[str]()
    for path, damage in ((path, damage) for pattern, damage in ways.items() for path in sorted(data.glob(pattern))):
        if is_noticed(path):
            print(f"A problem though undamaged: {path}")
        with TemporaryDirectory() as scratch:
            for name, damaged in damage(path, Path(scratch)):
                tried[name] += 1
                if is_noticed(damaged):
                    caught[name] += 1
                else:
                    print(f"Not noticed: {name}, in {path}", flush=True)
    for name in tried:
        print(f"{name}: {caught[name]} of {tried[name]}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]))
