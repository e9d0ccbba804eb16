"""PyTorch's allocator snapshots. One is a pickle, so it is read as plain data and nothing in it is ever run."""

import pickle
from collections import defaultdict
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from profwidgets.meaning.frames import frame_of
from profwidgets.model.allocations import BEFORE, UNPLACED, History
from profwidgets.model.errors import ProfileError
from profwidgets.model.units import format_bytes

_RESERVING = {"segment_alloc": 1, "segment_map": 1, "segment_free": -1, "segment_unmap": -1}
_RELEASING = ("free_requested", "free")
_DAMAGE = (TypeError, ValueError, LookupError, AttributeError, OverflowError, RecursionError, MemoryError)


class _PlainData(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise ProfileError(f"it names {f'{module}.{name}'[:80]!r}, and a snapshot holds only plain data")


def is_pickle(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix in (".pkl", ".pickle") or file.read(1) == pickle.PROTO


def read_snapshot(path: Path) -> dict[int, History]:
    """Return a history for each device that was used."""
    try:
        with path.open("rb") as file:
            snapshot = _PlainData(file).load()
    except ProfileError as error:
        raise ProfileError(f"{path} was refused, and nothing in it was run: {error}.") from None
    except (pickle.UnpicklingError, EOFError, *_DAMAGE) as error:
        raise ProfileError(f"{path} is no whole pickle ({error!r}). Dump the snapshot again.") from None
    try:
        histories = _histories(snapshot if isinstance(snapshot, dict) else {"segments": snapshot})
    except _DAMAGE as error:
        cure = "Write one with torch.cuda.memory._dump_snapshot or its NPU twin."
        raise ProfileError(f"{path} is no allocator snapshot ({error!r}). {cure}") from None
    if not histories:
        raise ProfileError(f"{path} holds no allocations. Call _record_memory_history() before the work.")
    return histories


def _histories(snapshot: dict[str, Any]) -> dict[int, History]:
    segments = defaultdict(list)
    for segment in snapshot["segments"]:
        segments[int(segment.get("device", 0))].append(segment)
    traces = {device: actions for device, actions in enumerate(snapshot.get("device_traces", ())) if actions}
    return {device: _history(traces.get(device, []), segments[device]) for device in sorted({*traces, *segments})}


def _history(actions: list[dict[str, Any]], segments: list[dict[str, Any]]) -> History:
    """The actions are a ring, so what came before them is worked out from the state at the end."""
    blocks: list[list[Any]] = []  # bytes, where, first, stop
    alive: dict[int, list[Any]] = {}
    moves, notes = [(0, 0)], []
    for action in actions:
        kind, size = action["action"], int(action.get("size", 0))
        if kind == "alloc":
            alive[action["addr"]] = [size, _place(action.get("frames")), len(moves), -1]
            blocks.append(alive[action["addr"]])
            moves.append((size, 0))
        elif kind in _RELEASING:
            if (block := alive.pop(action["addr"], None)) is None:
                blocks.append(block := [size, BEFORE, 0, -1])
            block[3] = len(moves)
            moves.append((-block[0], 0))
        elif kind in _RESERVING:
            moves.append((0, _RESERVING[kind] * size))
        elif kind == "oom":
            notes = [f"Memory ran out when {format_bytes(size)} were asked for at {_place(action.get('frames'))}."]
    for address, left in _live_blocks(segments):
        if address not in alive:
            size = int(left.get("requested_size") or left["size"])
            blocks.append([size, _place(left["frames"]) if left.get("frames") else BEFORE, 0, -1])
    table = pd.DataFrame(blocks, columns=["bytes", "where", "first", "stop"])
    table = table.astype({"bytes": np.int64, "where": "category", "first": np.int64, "stop": np.int64})
    allocated, reserved = np.cumsum(np.array(moves, dtype=np.int64), axis=0).T
    allocated += table["bytes"][table["first"] == 0].sum()
    reserved += max(sum(int(segment["total_size"]) for segment in segments) - reserved[-1], 0)
    unknown = pd.array([None] * len(moves), dtype="Int64")
    changes = pd.DataFrame(
        {"step": unknown, "time_ns": unknown, "allocated_bytes": allocated, "reserved_bytes": reserved}
    )
    if not actions:
        notes.append("The snapshot has no history, so the peak is its state at the end.")
    stops = table["stop"].where(table["stop"] >= 0, len(moves))
    return History(changes, table.assign(operator="", stop=stops), (*notes, *_split_segments(segments)))


def _live_blocks(segments: list[dict[str, Any]]) -> list[tuple[int, dict[str, Any]]]:
    found = []
    for segment in segments:
        address = segment["address"]
        for block in segment["blocks"]:
            if block["state"] == "active_allocated":
                found.append((block.get("address", address), block))
            address += block["size"]
    return found


def _split_segments(segments: list[dict[str, Any]]) -> list[str]:
    gaps = [
        int(block["size"])
        for segment in segments
        if any(block["state"] != "inactive" for block in segment["blocks"])
        for block in segment["blocks"]
        if block["state"] == "inactive"
    ]
    if not gaps:
        return []
    return [
        f"At the end, {format_bytes(sum(gaps))} lie free between live blocks and cannot be given back; "
        f"the largest such gap has {format_bytes(max(gaps))}."
    ]


def _place(frames: list[dict[str, Any]] | None) -> str:
    """Name the innermost line of the user's own code; else the innermost of any Python."""
    fallback = UNPLACED
    for frame in frames or ():
        if not str(frame["filename"]).endswith((".py", ">")):
            continue
        known = frame_of(f"{frame['filename']}({frame['line']}): {frame['name']}")
        place = f"{frame['name']}, {known.source or frame['filename']}"
        if known.is_users:
            return place
        if fallback == UNPLACED:
            fallback = place
    return fallback
