"""The loop in a recording that has no step marks."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from profwidgets.meaning.host_names import range_type
from profwidgets.model import labels, schema, steps
from profwidgets.model.arrays import Ints
from profwidgets.model.recording import Recording

AUTO = "auto"
"""The `step_marks` that make the repeats the steps."""

_FEWEST_REPEATS = 3  # two halves can be alike by chance
_FEWEST_CALLS = 5  # in a repeat; fewer are one piece of a step, done in a row
_ALIKE_WITHIN = 0.05  # of a repeat's calls; the last one lacks what leads into the next
_MOSTLY = 0.8  # of all calls; the rest can be the set-up, or a first repeat that does more


class Repeats(NamedTuple):
    """Each lasts from the start of one of `openers`, which are rows, to the next. The last ends at `end_ns`."""

    openers: Ints
    end_ns: int


def repeat_count(recording: Recording) -> int:
    """Return how many steps `AUTO` would give the first rank; 0 if it would change nothing."""
    if steps.are_known(recording.events):
        return 0
    first, stop = recording.parts[["first_row", "stop_row"]].iloc[0]
    return len(found.openers) if (found := repeats_of(schema.section(recording.events, slice(first, stop)))) else 0


def repeats_of(events: pd.DataFrame) -> Repeats | None:
    """Find the longest stretch of calls that repeats, in the events of one rank, sorted by start.

    They are the host's, or else the device's. There are none to find where steps are marked or numbered.
    """
    if steps.are_known(events):
        return None
    if len(calls := np.flatnonzero(labels.among(events["kind"], "operator", "runtime"))):
        rows = np.flatnonzero(labels.among(events["side"], "host") & ~labels.among(events["kind"], "other"))
    else:
        rows = calls = np.flatnonzero(labels.among(events["kind"], "kernel"))
    if not len(calls):
        return None
    types = labels.split(labels.relabel(labels.at(events["name"], rows), range_type))[0]
    counts, starts = np.bincount(types)[types], schema.starts(events)
    for count in np.unique(counts[(counts >= _FEWEST_REPEATS) & (counts * _FEWEST_CALLS <= len(calls))]):
        # Of all that happens once in each repeat, what comes first opens it.
        openers = rows[types == types[np.argmax(counts == count)]]
        sizes = np.diff(np.searchsorted(starts[calls], starts[openers]), append=len(calls))
        is_usual = np.abs(sizes - np.median(sizes)) <= _ALIKE_WITHIN * np.median(sizes)
        if is_usual.sum() >= _FEWEST_REPEATS and sizes[is_usual].sum() >= _MOSTLY * len(calls):
            return Repeats(openers, int(max(schema.ends(events)[own].max() for own in (calls, openers))))
    return None
