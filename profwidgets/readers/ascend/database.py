"""Ascend's SQLite output: `ascend_pytorch_profiler*.db`, `ascend_mindspore_profiler*.db` and `msprof_*.db`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from profwidgets.meaning.platforms import ASCEND
from profwidgets.model import labels, links, schema
from profwidgets.model.arrays import NO_ROW, Ints, Mask, pick
from profwidgets.model.errors import Problem, ProfileError
from profwidgets.model.recording import Setup
from profwidgets.readers.ascend import sidecars
from profwidgets.readers.ascend.database_events import unlinked_events
from profwidgets.readers.ascend.sqlite_file import Database, open_database
from profwidgets.readers.assemble import Reading


def has_events(database: Database) -> bool:
    return "STRING_IDS" in database.tables and bool(database.tables & {"TASK", "PYTORCH_API", "CANN_API"})


def read_database(path: Path) -> Reading:
    with open_database(path) as database:
        if not has_events(database):
            raise ProfileError(
                f"{path} is a database with no profiler events. Load the ascend_pytorch_profiler or msprof database, "
                "or the folder that holds it."
            )
        events = unlinked_events(database)
        usable = (schema.starts(events) > 0) & (events["duration_ns"].to_numpy() >= 0)
        problems = [Problem(str(path), "left out an event with no valid time", int((~usable).sum()))][
            : not usable.all()
        ]
        if (log := path.with_name(path.name + "-wal")).exists() and log.stat().st_size:
            problems.append(
                Problem(str(path), "the changes in its -wal file were not read; close the program that has it open")
            )
        events = _linked(schema.take(events, np.flatnonzero(usable)), database)
        ranks = database.integers("RANK_DEVICE_MAP", "rankId")["rankId"]
        devices = database.texts("NPU_INFO", "name")
        return Reading(
            events[list(schema.EVENTS)],
            rank=int(ranks[0]) if len(ranks) and ranks[0] >= 0 else None,
            setup=sidecars.with_job(
                Setup(device=devices[0][0] if devices else "", platform=ASCEND.name),
                database.mapping("META_DATA", "name value"),
            ),
            call_order=-np.arange(len(events)),
            doubtful=events["sequence"].to_numpy() < 0,
            tables={"memory": _memory(database)},
            problems=problems,
        )


def _linked(events: pd.DataFrame, database: Database) -> pd.DataFrame:
    starts, on_device = schema.starts(events), labels.among(events["side"], "device")
    connection = events["connection"].to_numpy()
    cann_call = links.match(connection, starts, sources=~on_device, targets=on_device)
    # A PyTorch call names a set of connections, of three kinds that share one range of numbers.
    owners = pd.DataFrame({"row": np.arange(len(events)), "id": events["torch_connection"]})
    owned = owners[owners["id"] >= 0].merge(database.integers("CONNECTION_IDS", "id connectionId"), on="id")
    rows, ids = owned["row"].to_numpy(), owned["connectionId"].to_numpy()
    in_queue = labels.among(events["kind"], "runtime")[rows]
    is_dequeue = labels.matches(events["name"], re.compile("Dequeue").match)[rows]
    enqueue = np.full(len(events), NO_ROW)
    enqueue[rows] = pick(rows, links.match(ids, starts[rows], sources=in_queue & ~is_dequeue, targets=is_dequeue))
    sequence, is_backward = events["sequence"].to_numpy(), events["is_backward"].to_numpy()
    launches = ~in_queue & (sequence[rows] < 0)
    operator = _launching_calls(connection, starts, on_device, rows[launches], ids[launches])
    collectives, tasks = labels.among(events["kind"], "collective"), labels.among(events["kind"], "comm_task")
    return events.assign(
        parent=links.match(events["collective"].to_numpy(), starts, sources=collectives, targets=tasks),
        launcher=links.either(operator, cann_call),
        origin=links.either(cann_call, enqueue, links.forward_operators(sequence, starts, is_backward=is_backward)),
    )


def _launching_calls(connection: Ints, starts: Ints, on_device: Mask, calls: Ints, call_ids: Ints) -> Ints:
    found = links.look_up(connection, starts, known_ids=call_ids, known_times=starts[calls])
    return np.where(on_device & (connection >= 0), pick(calls, found), NO_ROW)


def _memory(database: Database) -> pd.DataFrame:
    rows = database.integers("OP_MEMORY", "name size allocationTime allocationTotalAllocated")
    rows = rows[(rows["allocationTime"] > 0) & (rows["size"] >= 0)]
    totals = rows["allocationTotalAllocated"].to_numpy()
    return pd.DataFrame(
        {
            "time_ns": rows["allocationTime"].to_numpy(),
            "operator": database.strings(rows["name"]),
            "device": "device",
            "bytes": rows["size"].to_numpy(),
            "allocated_bytes": pd.arrays.IntegerArray(totals, totals < 0),
        }
    )
