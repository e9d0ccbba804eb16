"""Telling rocprofv3's outputs, and reading the JSON one."""

import re
from pathlib import Path

from profwidgets.meaning.advice import ROCPROF
from profwidgets.meaning.platforms import ROCM
from profwidgets.model.errors import Problem
from profwidgets.model.flaws import CUT_SHORT
from profwidgets.model.recording import Setup
from profwidgets.readers import files, sqlite
from profwidgets.readers.reading import Reading
from profwidgets.readers.source import Effort, Format, OtherFormError, Place, Source
from profwidgets.readers.system.records import reading_of
from profwidgets.readers.system.rocprof import document
from profwidgets.readers.system.rocprof.events import Events

BATCH_RECORDS = 20_000  # some MB of objects

_OPENING = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"%b"' % document.TOP_KEY.encode())
_HOST = re.compile(rb'"hostname"\s*:\s*"([^"]*)"')
_PROCESS = re.compile(rb'"pid"\s*:\s*(\d{1,9})')
_CSV_HEADER = re.compile(rb'[^\n]*\b"?Correlation_Id"?,[^\n]*Start_Timestamp')
_OTHER_SUFFIXES = {"_results.pftrace": "Perfetto trace", "_results.otf2": "OTF2 archive"}


def _recognise(path: Path, head: bytes) -> Source | None:
    if _OPENING.match(head):
        host, process = _HOST.search(head), _PROCESS.search(head)
        name = host[1].decode(errors="replace") if host else ""
        place = Place(name, process=int(process[1]) if process else 0, clock=f"since {name} started")
        return Source(path, _read, (path,), place=place)
    if form := _other_form(path, head):
        prefix = re.sub(r"_(hip|hsa|marker|rccl|memory|scratch|kernel|results|counter)[a-z_]*\.\w+$", "", path.name)
        raise OtherFormError(
            f"{path} is rocprofv3's {form}, and only its JSON is read. Record with: "
            "rocprofv3 --runtime-trace --output-format json -- PROGRAM",
            readable=path.with_name(f"{prefix}_results.json"),
        )
    return None


def _other_form(path: Path, head: bytes) -> str:
    if head.startswith(sqlite.SQLITE_MAGIC):
        with sqlite.connected(path) as connection:
            return "database" if any(name.startswith("rocpd_") for name in sqlite.table_names(connection)) else ""
    if _CSV_HEADER.match(head):
        return "CSV output"
    return next((form for suffix, form in _OTHER_SUFFIXES.items() if path.name.endswith(suffix)), "")


FORMAT = Format("rocprofv3's JSON", _recognise)


def _read(source: Source, effort: Effort) -> list[Reading]:
    text, is_cut_short = files.whole(source.path)
    parsed, file = document.parse(text, source.path), str(source.path)
    pieces, device, skipped = [], "", 0
    pids = [process.metadata.pid for process in parsed.processes]
    for place, process in enumerate(parsed.processes):
        events = Events(process, pids[place] if len(set(pids)) == len(pids) else place)
        device = device or events.device_name
        for name, read in events.readers.items():
            texts = process.buffer_records.get(name, [])
            for first in range(0, len(texts), BATCH_RECORDS):
                some = texts[first : first + BATCH_RECORDS]
                batch = document.decoded(some)
                skipped += len(some) - len(batch)
                if batch and len(table := read(batch)):
                    pieces.append(table)
                effort.progress(sum(map(len, some)) * source.size // len(text))
    problems = []
    if is_cut_short := is_cut_short or parsed.is_cut_short:
        problems.append(Problem(file, "the file is cut short, so its last events are missing"))
        skipped = max(skipped - 1, 0)  # the one that the cut went through
    if skipped:
        problems.append(
            Problem(file, "skipped an event that is not valid JSON, or has a value of the wrong kind", skipped)
        )
    on_device = any((piece["side"] == "device").any() for piece in pieces)
    setup = Setup(device=device, platform=ROCM.name if on_device else "", profiler=ROCPROF)
    reading = reading_of(pieces, source, setup, problems)
    reading.flaw = CUT_SHORT if is_cut_short else ""
    return [reading]
