"""Ascend's memory tables, where no timeline or kernel table lies beside them."""

from pathlib import Path

import pandas as pd

from profwidgets.model import labels, schema
from profwidgets.model.allocations import History, from_samples
from profwidgets.model.errors import ProfileError
from profwidgets.readers.ascend.csv_file import read_csv
from profwidgets.readers.ascend.csv_numbers import plain_floats, with_plain_numbers
from profwidgets.readers.ascend.folders import FORMAT, OUTPUT
from profwidgets.readers.ascend.kernel_table import nanoseconds
from profwidgets.readers.ascend.sidecars import read_allocations
from profwidgets.readers.values import ABSENT

_ALLOCATIONS, _TOTALS = "operator_memory.csv", "memory_record.csv"


def find_tables(path: Path) -> list[Path]:
    """Return the best table of each output folder: `path` is a table, such a folder, a rank's or a job's."""
    if path.is_file():
        return [path] if path.name in (_ALLOCATIONS, _TOTALS) else []
    folders = [path, path / OUTPUT, *sorted(path.glob(f"*/{OUTPUT}"))]
    tables = ([folder / name for name in (_ALLOCATIONS, _TOTALS) if (folder / name).is_file()] for folder in folders)
    return [own[0] for own in tables if own]


def read_tables(paths: list[Path]) -> dict[int, History]:
    histories = {}
    for place, path in enumerate(paths):
        rank = FORMAT.layout.rank_of(path) if FORMAT.layout else None
        if (rank := place if rank is None else rank) in histories:
            raise ProfileError(f"{path} is a second table of rank {rank}. Pass the folder of one run.")
        histories[rank] = _allocations(path) if path.name == _ALLOCATIONS else _totals(path)
        if histories[rank].changes.empty:
            raise ProfileError(f"{path} holds no allocations. Record with profile_memory=True.")
    return histories


def _allocations(path: Path) -> History:
    samples = schema.table(schema.SIDE_TABLES["memory"], read_allocations(path).sort_values("time_ns", kind="stable"))
    return from_samples(samples, labels.constant("", len(samples)))


def _totals(path: Path) -> History:
    numbers = {"time": ["Timestamp(us)"], "allocated": ["Total Allocated(MB)"], "reserved": ["Total Reserved(MB)"]}
    cells = with_plain_numbers(read_csv(path, {"component": ["Component"], **numbers}, {}), list(numbers))
    # The sum of both allocators, where there is one.
    cells = cells[cells["component"] == ("PTA+GE" if (cells["component"] == "PTA+GE").any() else "PTA")]
    sizes = {f"{name}_bytes": (plain_floats(cells[name]) * 2**20).round().astype("Int64") for name in list(numbers)[1:]}
    changes = pd.DataFrame({"step": 0, "time_ns": nanoseconds(cells["time"]), **sizes})
    changes = changes[(changes["time_ns"] != ABSENT) & changes["allocated_bytes"].notna()]
    blocks = pd.DataFrame({"bytes": 0, "where": "", "operator": "", "first": 0, "stop": 0}, index=pd.RangeIndex(0))
    note = f"{_TOTALS} has only totals. What holds them is in {_ALLOCATIONS}."
    return History(changes.sort_values("time_ns", kind="stable", ignore_index=True), blocks, (note,))
