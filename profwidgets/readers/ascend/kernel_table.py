"""`kernel_details.csv` and `op_summary*.csv`: a row per kernel and collective."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from profwidgets.meaning.collectives import group_digits
from profwidgets.meaning.platforms import ASCEND
from profwidgets.model import labels, schema
from profwidgets.model.arrays import Ints
from profwidgets.model.errors import Problem
from profwidgets.model.profile import UNTIMED
from profwidgets.model.prose import first_few
from profwidgets.model.recording import Setup
from profwidgets.readers import times
from profwidgets.readers.ascend import task_names
from profwidgets.readers.ascend.csv_file import read_csv
from profwidgets.readers.ascend.csv_numbers import with_plain_numbers
from profwidgets.readers.assemble import Reading
from profwidgets.readers.values import tidy

REQUIRED = {
    "start": ["Start Time(us)", "Task Start Time(us)"],
    "duration": ["Duration(us)", "Task Duration(us)"],
    "name": ["Name", "Op Name"],
}
_OPTIONAL = {
    "type": ["Type", "OP Type"],
    "core": ["Accelerator Core", "Task Type"],
    "step": ["Step Id"],
    "stream": ["Stream ID"],
    "device": ["Device_id"],
    "wait": ["Wait Time(us)", "Task Wait Time(us)"],
    "blocks": ["Block Dim", "Block Num"],
    "mix_blocks": ["Mix Block Dim", "Mix Block Num"],
    "shapes": ["Input Shapes"],
    "dtypes": ["Input Data Types"],
    "output_shapes": ["Output Shapes"],
    "output_dtypes": ["Output Data Types"],
}
TENSOR_COLUMNS = ("shapes", "dtypes", "output_shapes", "output_dtypes")
_WHOLE = r"\d{1,15}(\.0*)?"


def read_kernel_tables(paths: Sequence[Path]) -> Reading:
    """Read the slices of one table."""
    problems: list[Problem] = []
    cells = pd.concat([_whole_rows(path, problems) for path in paths], ignore_index=True)
    if cells.empty:
        return Reading(schema.table(schema.EVENTS, {}), problems=problems)
    name, core = labels.first_known(cells["name"], cells["type"]), labels.relabel(cells["core"], tidy)
    is_collective = labels.among(core, *task_names.COLLECTIVE_CORES) | labels.matches(name, _is_hcom)
    pairs, distinct = pd.MultiIndex.from_frame(cells[["name", "type"]]).factorize()
    op_type = labels.from_codes(pairs, [task_names.kernel_type(*pair) for pair in distinct])
    collectives = labels.at(name, np.flatnonzero(is_collective))
    group = labels.relabel(collectives, group_digits)
    lane = labels.relabel(cells["stream"], lambda stream: f"stream {tidy(stream).removesuffix('.0')}".strip())
    devices = _whole_numbers(cells["device"])
    has_ranks = len(np.unique(devices)) > 1 and devices.min() >= 0
    step = _whole_numbers(cells["step"])
    columns = {
        "rank": devices if has_ranks else None,
        "step": step if (step != schema.NO_STEP).any() else None,
        "side": "device",
        "lane": labels.overlay(lane, is_collective, labels.relabel(group, lambda digits: f"group {digits}".strip())),
        "kind": labels.from_codes(is_collective.astype(np.int8), ["kernel", "collective"]),
        "name": name,
        "op_type": labels.overlay(op_type, is_collective, labels.relabel(collectives, task_names.call_type)),
        "start_ns": cells["start_ns"],
        "duration_ns": cells["duration_ns"],
        "core": core,
        "group": labels.overlay(labels.constant("", len(cells)), is_collective, group),
    } | {column: labels.relabel(cells[column], tidy) for column in TENSOR_COLUMNS}
    events = schema.table(schema.EVENTS, {name: values for name, values in columns.items() if values is not None})
    is_rounded = _is_rounded(cells)
    if is_rounded:
        what = "the start times were rounded, as a spreadsheet does; durations hold, but step times are withheld"
        problems.append(Problem(str(paths[0]), what, where=f"line {cells['line'][0]} has {cells['start'][0]}"))
    flaw = UNTIMED if is_rounded else ""
    return Reading(events, has_ranks=has_ranks, setup=Setup(platform=ASCEND.name), problems=problems, flaw=flaw)


def nanoseconds(microseconds: pd.Series) -> Ints:
    return times.nanoseconds(pa.array(microseconds.tolist(), pa.string()))


def _is_hcom(name: str) -> bool:
    return name.startswith("hcom_")


def _whole_numbers(text: pd.Series) -> Ints:
    return text.where(text.str.fullmatch(_WHOLE), "-1").astype(float).to_numpy().astype(np.int64)


def _whole_rows(path: Path, problems: list[Problem]) -> pd.DataFrame:
    table = read_csv(path, REQUIRED, _OPTIONAL)
    cells = with_plain_numbers(table, ["start", "duration", "wait", "step"])
    cells = cells.assign(start_ns=nanoseconds(cells["start"]), duration_ns=nanoseconds(cells["duration"]))
    whole = times.usable(cells["start_ns"].to_numpy(), cells["duration_ns"].to_numpy())
    # A lost cell shifts those after it, which puts text where a count belongs.
    for column in ("blocks", "mix_blocks"):
        whole &= cells[column].str.fullmatch(r"[\d.,]*|#?N/A").to_numpy()
    if lines := sorted(table.short_lines + cells["line"][~whole].tolist()):
        where = f"line {first_few(lines)}"
        problems.append(Problem(str(path), "left out a row that lacks a cell or a valid time", len(lines), where))
    return cells[whole]


def _is_rounded(cells: pd.DataFrame) -> bool:
    """A spreadsheet keeps at most 15 digits, and an epoch time in microseconds has 16 before the point."""
    start = cells["start_ns"].to_numpy()
    is_telling = len(start) >= 3 or cells["start"].str.contains("[eE]").any()
    coarse = (start >= 10**18) & (start % 10_000 == 0)
    short_exponent = cells["start"].str.fullmatch(r"\d(\.\d{0,8})?[eE]\+?0*1\d")
    return bool(is_telling and (coarse | short_exponent).all())
