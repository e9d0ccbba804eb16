"""Dependencies between moments, as they are found, before it is known which of them held anything up."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from profwidgets.analysis.prediction.moments import Events, end_of, start_of
from profwidgets.model.arrays import NO_ROW, Ints

WAKE_NS = 5_000
"""What a host call or hand-over is taken to cost when it has nothing to wait for."""

_TYPES = (np.int32, np.int32, np.int8, np.int64, np.int32)


class Reason(IntEnum):
    """Why one moment follows another."""

    THREAD = 0  # the next moment on a host thread
    HANDOVER = 1  # from one host thread to another
    LAUNCH = 2
    TASK = 3  # from the start to the end of a device task
    STREAM = 4  # the next task on a stream
    STREAM_WAIT = 5
    SYNC = 6
    BLOCKING_COPY = 7
    FULL_QUEUE = 8
    STEP_END = 9  # a host collective ends within its step
    ARRIVAL = 10  # of one rank at a collective
    TRANSFER = 11
    IMPLIED = 12  # follows from the others, until a change cuts them


@dataclass
class Needs:
    """Each entry says that `target` comes after `source`: by `usual_ns`, unless the recording shows how long.

    The time between the two is the work of the row `owner`, and scales with it.
    """

    events: Events
    _columns: list[list[Ints]] = field(default_factory=lambda: [[] for _ in _TYPES])

    def add(
        self, source: Ints, target: Ints, reason: Reason, usual_ns: Ints | int = 0, owner: Ints | int = NO_ROW
    ) -> None:
        columns = np.broadcast_arrays(source, target, reason.value, usual_ns, owner)
        known = (source >= 0) & (target >= 0)
        for pieces, column, dtype in zip(self._columns, columns, _TYPES, strict=True):
            pieces.append(column.astype(dtype, copy=False)[known])

    def add_after(self, rows: Ints, target: Ints, reason: Reason, usual_ns: Ints | int = 0) -> None:
        """Make `target` follow the end of `rows`, or the same share of them if it came before their end."""
        ended = self.events.ends(rows) <= self.events.time_of(target)
        source = np.where(ended, end_of(rows), start_of(rows))
        self.add(source, target, reason, usual_ns, np.where(ended, NO_ROW, rows))

    def take_columns(self) -> list[Ints]:
        """Hand over `source`, `target`, `reason`, `usual_ns` and `owner`, keeping no copy."""
        return [np.concatenate([np.empty(0, dtype), *self._columns.pop(0)]) for dtype in _TYPES]
