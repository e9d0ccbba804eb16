"""One run of a comparison: its calls, under the names by which they line up with the other run's."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from profwidgets.analysis.breakdown import window_of
from profwidgets.analysis.comparison import synonyms
from profwidgets.model import labels, links, schema
from profwidgets.model.arrays import Ints, Mask
from profwidgets.model.profile import Profile

SHAPE_COLUMNS = ["shapes", "dtypes"]


def platform(profile: Profile) -> str:
    """Return `Ascend`, `ROCm`, `GPU` or `CPU`."""
    if profile.is_ascend:
        return "Ascend"
    if not profile.recording.has_device_work:
        return "CPU"
    return (
        "ROCm" if any(name.startswith("hip") for name in labels.split(profile.recording.events["name"])[1]) else "GPU"
    )


@dataclass(frozen=True, eq=False)
class ComparedRun:
    """`across_vendors` says that the other run is on another platform, where the same work has other names."""

    profile: Profile
    name_map: Mapping[str, str]
    across_vendors: bool

    @property
    def size(self) -> int:
        """The number of steps times ranks, by which totals are divided."""
        return len(self.profile.windows)

    @cached_property
    def events(self) -> pd.DataFrame:
        """The whole recording, with `op_type` and shapes as they are compared."""
        events = self.profile.recording.events
        if self.across_vendors:
            events = _in_common_terms(events, is_ascend=self.profile.is_ascend)
        if self.name_map:
            by_name = labels.relabel(events["name"], lambda name: self.name_map.get(name, ""))
            by_type = labels.relabel(events["op_type"], lambda name: self.name_map.get(name, name))
            events = events.assign(op_type=labels.first_known(by_name, by_type))
        return events

    def is_kind(self, kind: str) -> Mask:
        return self.profile.is_kind(kind)

    def calls(self, mask: Mask) -> pd.DataFrame:
        """Return the compared events of `mask`: their `row`, `window`, `duration_ns`, and what they are called."""
        rows = np.flatnonzero(mask)
        window = window_of(self.events, self.profile.windows, rows)
        rows, window = rows[window >= 0], window[window >= 0]
        columns = {
            name: self.events[name].array.take(rows) for name in ("op_type", "name", *SHAPE_COLUMNS, "duration_ns")
        }
        return pd.DataFrame({"row": rows.astype(np.int32), "window": window, **columns}, copy=False)

    @cached_property
    def launches(self) -> tuple[Ints, Ints]:
        """The launcher and the duration of each piece of device work that has one."""
        launcher = self.events["launcher"].to_numpy()
        work = (launcher >= 0) & labels.among(self.events["kind"], *schema.WORK_KINDS)
        return launcher[work], self.events["duration_ns"].to_numpy()[work]

    @cached_property
    def resolution_ns(self) -> int:
        """Older profilers record whole microseconds."""
        return 1 if (self.events["duration_ns"].to_numpy()[:10_000] % 1000).any() else 1000


def _in_common_terms(events: pd.DataFrame, *, is_ascend: bool) -> pd.DataFrame:
    kernels = np.flatnonzero(labels.among(events["kind"], "kernel"))
    op_type = labels.at(events["op_type"], kernels)
    changed = {}
    if is_ascend:
        # The launcher is an adapter call such as `aclnnMm`; the operator that a GPU would name is above it.
        is_operator = labels.among(events["kind"], "operator") & labels.matches(
            events["name"], lambda name: "::" in name
        )
        operators = links.nearest(events["parent"].to_numpy(), is_operator, events["launcher"].to_numpy()[kernels])
        by_type = labels.relabel(op_type, lambda name: synonyms.ASCEND_TYPES.get(name, name))
        op_type = labels.first_known(labels.at(events["name"], operators), by_type)
        changed = {
            name: labels.overlay(events[name], kernels, labels.at(events[name], operators)) for name in SHAPE_COLUMNS
        }
    op_type = labels.relabel(op_type, lambda name: synonyms.OPERATORS.get(name, name))
    return events.assign(op_type=labels.overlay(events["op_type"], kernels, op_type), **changed)
