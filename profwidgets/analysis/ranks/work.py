"""What ranks spend their own time on, and whether one does more than another or does the same more slowly."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from profwidgets.analysis.attribution import step_causes
from profwidgets.analysis.breakdown import window_of
from profwidgets.analysis.grouping import plain
from profwidgets.meaning.roles import Role
from profwidgets.model import schema
from profwidgets.model.arrays import Mask
from profwidgets.model.flaws import is_flawed
from profwidgets.model.profile import Profile
from profwidgets.model.tensors import parse_shape

_FORM = ["op_type", "shapes", "dtypes"]
_MOST_FORMS = 500  # per rank, by time; shapes that change in every step must not swell a survey
_LEAST_SHARED = 0.1  # of a rank's kernel time; less says little about its device
_TYPICAL_OF = 0.5  # by how much more of the extra work than of the peer's a size must occur, to be its mark


@dataclass(frozen=True)
class Work:
    """Totals over the steps that can be trusted.

    Attributes:
        causes: `rank`, `category`, `name` and `time_ns`, for all but communication.
        forms: `rank`, `op_type`, `shapes`, `dtypes`, `calls` and `time_ns` of the kernels whose shapes are recorded.
    """

    causes: pd.DataFrame
    forms: pd.DataFrame

    @classmethod
    def of(cls, profile: Profile) -> Work:
        causes, events = step_causes(profile), profile.recording.events
        sound = profile.windows[~is_flawed(profile.windows)]
        waiting = events["op_type"][schema.has_role(events, Role.AWAITS_COLLECTIVE)].unique().tolist()
        is_own = (causes["category"] != "communication") & ~causes["name"].isin(waiting)
        causes = causes[is_own & (window_of(causes, sound) >= 0)]
        rows = np.flatnonzero(computes(profile) & (events["shapes"] != "").to_numpy())
        kernels = events[["rank", *_FORM, "duration_ns"]].iloc[rows[window_of(events, sound, rows) >= 0]]
        forms = kernels.groupby(["rank", *_FORM], observed=True).agg(
            calls=("duration_ns", "size"), time_ns=("duration_ns", "sum")
        )
        forms = forms.sort_values("time_ns", ascending=False).groupby("rank").head(_MOST_FORMS)
        return cls(
            causes.groupby(["rank", "category", "name"], as_index=False)[["time_ns"]].sum(), plain(forms.reset_index())
        )

    @classmethod
    def join(cls, parts: Sequence[Work]) -> Work:
        return cls(pd.concat([part.causes for part in parts]), pd.concat([part.forms for part in parts]))

    def of_ranks(self, ranks: list[int]) -> Work:
        return Work(self.causes[self.causes["rank"].isin(ranks)], self.forms[self.forms["rank"].isin(ranks)])

    def per_step(self, rank: int, steps: int) -> StepWork:
        own = self.of_ranks([rank])
        return StepWork(
            own.causes.groupby(["category", "name"])["time_ns"].sum() / steps,
            own.forms.groupby(_FORM)[["calls", "time_ns"]].sum() / steps,
        )


def computes(profile: Profile) -> Mask:
    """Mark the kernels. On the CPU, operators that only wait for a collective stand among them, and are left out."""
    return profile.is_kind("kernel") & ~schema.has_role(profile.recording.events, Role.AWAITS_COLLECTIVE)


@dataclass(frozen=True)
class StepWork:
    """One rank's mean step: `times` by category and name, and the `calls` and `time_ns` of its `forms`.

    If it `is_a_sum`, no more is known than how long the rank computes.
    """

    times: pd.Series
    forms: pd.DataFrame
    is_a_sum: bool = False

    @classmethod
    def of_sums(cls, steps: pd.DataFrame) -> StepWork:
        index = pd.MultiIndex.from_tuples([("compute", "")], names=["category", "name"])
        forms = pd.DataFrame(columns=[*_FORM, "calls", "time_ns"], dtype="float64").set_index(_FORM)
        return cls(pd.Series(steps["compute_ns"].mean(), index), forms, is_a_sum=True)

    @property
    def compute(self) -> pd.Series:
        return self.times[self.times.index.get_level_values("category") == "compute"].droplevel("category")

    def pace_against(self, other: StepWork) -> float | None:
        """Return how many times as long the same calls on the same shapes take; None if too few are the same."""
        if self.is_a_sum or other.is_a_sum:
            return None
        own, usual = self.forms.align(other.forms, join="inner", axis=0)
        at_usual_pace = float((own["calls"] * usual["time_ns"] / usual["calls"]).sum())
        if not at_usual_pace or own["time_ns"].sum() < _LEAST_SHARED * self.compute.sum():
            return None
        return float(own["time_ns"].sum()) / at_usual_pace

    def extra_calls(self, other: StepWork) -> pd.Series:
        """Return, by form, the time of the calls that `other` does not make."""
        surplus = (self.forms["calls"] - other.forms["calls"].reindex(self.forms.index, fill_value=0)).clip(lower=0)
        return surplus / self.forms["calls"] * self.forms["time_ns"]

    def more_work_ns(self, other: StepWork) -> float:
        """Return how much of the difference in time comes from other calls and other shapes."""
        if self.forms.empty or other.forms.empty:
            return 0.0
        return float(self.extra_calls(other).sum() - other.extra_calls(self).sum())

    def telling_size(self, other: StepWork) -> int | None:
        """Return the size of an axis that marks the extra work, such as a vocabulary's or a count of tokens."""
        shares = _shares_by_size(self.extra_calls(other))
        shares.subtract(_shares_by_size(other.forms["time_ns"]))
        size = max(shares, key=lambda size: (round(shares[size], 2), size), default=None)
        return size if size is not None and shares[size] > _TYPICAL_OF else None


def _shares_by_size(times: pd.Series) -> Counter[int]:
    """Return, for each size of an axis, the share of `times` in calls that have it."""
    shares: Counter[int] = Counter()
    for shapes, share in (times.groupby("shapes").sum() / max(times.sum(), 1)).items():
        axes = {axis for shape in str(shapes).split(";") for axis in parse_shape(shape) or ()}
        shares.update({axis: share for axis in axes if isinstance(axis, int) and axis > 1})
    return shares
