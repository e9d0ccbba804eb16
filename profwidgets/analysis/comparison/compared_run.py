"""One run of a comparison: its calls, under the names by which they line up with the other run's."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from profwidgets.analysis.breakdown import window_of
from profwidgets.meaning import synonyms
from profwidgets.meaning.kernel_names import shell_of
from profwidgets.meaning.platforms import Platform
from profwidgets.meaning.roles import Role
from profwidgets.model import labels, links, schema
from profwidgets.model.arrays import Ints, Mask
from profwidgets.model.profile import Profile

SHAPE_COLUMNS = ["shapes", "dtypes"]


@dataclass(frozen=True, eq=False)
class ComparedRun:
    """`across_vendors` says that the other run is on another platform, where the same work has other names.

    `kernel_types` gives kernels another type by their name, where one run replays what the other launches.
    """

    profile: Profile
    name_map: Mapping[str, str]
    across_vendors: bool
    kernel_types: Mapping[str, str] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """The number of steps times ranks, by which totals are divided."""
        return len(self.profile.windows)

    @property
    def hardware(self) -> tuple[Platform, frozenset[str]]:
        return self.profile.platform, frozenset(setup.device for setup in self.profile.setups.values()) - {""}

    @cached_property
    def events(self) -> pd.DataFrame:
        """The whole recording, with `op_type` and shapes as they are compared."""
        events = self.profile.recording.events
        if self.across_vendors:
            events = _in_common_terms(events, self.profile.platform)
        if self.kernel_types:
            kernels = np.flatnonzero(labels.among(events["kind"], "kernel"))
            types = labels.relabel(labels.at(events["name"], kernels), lambda name: self.kernel_types.get(name, ""))
            events = events.assign(op_type=labels.overlay(events["op_type"], kernels, types))
        if self.name_map:
            by_name = labels.relabel(events["name"], lambda name: self.name_map.get(name, ""))
            by_type = labels.relabel(
                events["op_type"], lambda name: self.name_map.get(name) or self.name_map.get(shell_of(name), name)
            )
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


def _in_common_terms(events: pd.DataFrame, platform: Platform) -> pd.DataFrame:
    kernels = np.flatnonzero(labels.among(events["kind"], "kernel"))
    op_type = labels.at(events["op_type"], kernels)
    changed = {}
    if platform.has_own_kernel_types:
        # The launcher is an adapter call such as `aclnnMm`; the operator that a GPU would name is above it.
        is_operator = labels.among(events["kind"], "operator") & schema.has_role(events, Role.FRAMEWORK_OPERATOR)
        operators = links.nearest(events["parent"].to_numpy(), is_operator, events["launcher"].to_numpy()[kernels])
        by_type = labels.relabel(op_type, lambda name: synonyms.OWN_KERNEL_TYPES.get(name, name))
        op_type = labels.first_known(labels.at(events["name"], operators), by_type)
        changed = {
            name: labels.overlay(events[name], kernels, labels.at(events[name], operators)) for name in SHAPE_COLUMNS
        }
    op_type = labels.relabel(op_type, lambda name: synonyms.OPERATORS.get(name, name))
    return events.assign(op_type=labels.overlay(events["op_type"], kernels, op_type), **changed)
