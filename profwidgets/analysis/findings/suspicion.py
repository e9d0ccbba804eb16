"""What the checks share."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from profwidgets.analysis.breakdown import step_times
from profwidgets.analysis.prediction.moments import time_of
from profwidgets.analysis.prediction.predict import Change
from profwidgets.analysis.prediction.replay import replay_of
from profwidgets.model import prose, schema
from profwidgets.model.arrays import Ints, Mask
from profwidgets.model.profile import Profile
from profwidgets.model.units import format_time

_UNEVEN = 1.5  # of the mean; beyond it, a mean over ranks tells little about the worst of them


@dataclass(frozen=True, eq=False)
class Suspicion:
    """It becomes a finding if the run, replayed with `cure`, is notably faster.

    `rows` are the events behind it, and `ranks` the ranks that it blames, where it has any.
    """

    title: str
    evidence: str
    advice: str
    cure: Change
    rows: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    ranks: tuple[int, ...] = ()


class Run:
    """A profile, with figures per selected step and rank put into words.

    The profile can be a prediction. Its times are then those of `profile` and `replay`, and not those of `graph`.
    """

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.replay = replay_of(profile)
        self.graph = self.replay.graph
        self.events = self.graph.events
        self.durations = profile.recording.events["duration_ns"].to_numpy()
        self.counted = np.isin(self.events.rank, profile.ranks) & np.isin(self.events.step, profile.steps)

    @cached_property
    def mean_times(self) -> "pd.Series[float]":
        return step_times(self.profile).mean()

    def times_at(self, points: Ints) -> Ints:
        return time_of(schema.starts(self.profile.recording.events), self.durations, self.graph.moments[points])

    def rows(self, mask: Mask) -> Ints:
        """Return the rows of `mask` that are in the selected steps."""
        return np.flatnonzero(mask & self.counted)

    def per_step(self, total: float) -> float:
        return total / len(self.profile.windows)

    def count(self, rows: Ints) -> str:
        mean = self.per_step(len(rows))
        return f"{mean:,.0f}" if mean >= 10 else f"{mean:.2g}"

    def time(self, rows: Ints) -> str:
        return format_time(self.per_step(float(self.durations[rows].sum())))

    def across_ranks(self, rows: Ints) -> str:
        """Say that figures on `rows` are means over ranks, and name a rank that has far more of their time."""
        if len(self.profile.ranks) < 2 or not len(rows):
            return ""
        steps = self.profile.windows["rank"].value_counts()
        per_step = (pd.Series(self.durations[rows]).groupby(self.events.rank[rows]).sum() / steps).fillna(0)
        means = f"These are means over {len(steps):,} ranks"
        if per_step.max() < _UNEVEN * per_step.mean():
            return f"{means}."
        return f"{means}; rank {per_step.idxmax()} has {format_time(per_step.max())} a step."

    def largest(self, rows: Ints, named_by: Ints | None = None) -> str:
        """Name the types that take the most time in `rows`; the types are those of `named_by`, if given."""
        types = self.profile.recording.events["op_type"].iloc[rows if named_by is None else named_by].astype("str")
        totals = pd.Series(self.durations[rows]).groupby(types.to_numpy()).sum().nlargest(3)
        return ", ".join(
            f"{prose.shorten(str(name), 50)} ({format_time(self.per_step(total))})" for name, total in totals.items()
        )
