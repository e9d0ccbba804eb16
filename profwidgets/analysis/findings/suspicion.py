"""What the checks share."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from profwidgets.analysis.breakdown import step_times
from profwidgets.analysis.efficiency.rating import Rating
from profwidgets.analysis.excerpt import Excerpt
from profwidgets.analysis.places import places_of
from profwidgets.analysis.prediction.moments import time_of
from profwidgets.analysis.prediction.predict import Change, Edit
from profwidgets.analysis.prediction.replay import replay_of
from profwidgets.model import labels, prose, schema
from profwidgets.model.arrays import Ints, Mask, marked
from profwidgets.model.units import format_time

_MOSTLY = 0.9  # of a finding's time; a place with less is named with its share
_UNEVEN = 1.5  # of the mean; beyond it, a mean over ranks tells little about the worst of them


@dataclass(frozen=True, eq=False)
class Suspicion:
    """It becomes a finding if the run, replayed with `cure`, is notably faster.

    `rows` are the events behind it, and `ranks` the ranks that it blames, where it has any. `where` is its place
    in the code, if `rows` would not tell it. What costs no time is a finding whatever the replay gains.
    """

    title: str
    evidence: str
    advice: str
    cure: Change
    rows: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    ranks: tuple[int, ...] = ()
    where: str = ""
    costs_time: bool = True


class Run:
    """A profile, with figures per selected step and rank put into words.

    The profile can be a prediction. Its times are then those of `profile` and `replay`, and not those of `graph`.
    It can also be a few steps of `whole`, which alone shows trends, and whether a rank is slow by chance.
    """

    def __init__(self, excerpt: Excerpt) -> None:
        self.profile = profile = excerpt.profile
        self.whole = excerpt.whole
        self.replay = replay_of(profile)
        self.graph = self.replay.graph
        self.events = self.graph.events
        self.durations = profile.recording.events["duration_ns"].to_numpy()
        self.counted = np.isin(self.events.rank, profile.ranks) & np.isin(self.events.step, profile.steps)

    @cached_property
    def mean_times(self) -> "pd.Series[float]":
        return step_times(self.profile).mean()

    @cached_property
    def rating(self) -> Rating:
        return Rating(self.profile)

    def with_calls_scaled(self, factors: "pd.Series[float]") -> tuple[Change, Ints]:
        """Return the change that scales the calls of some rows of `rating.work`, and their selected kernels."""
        calls = self.rating.calls
        by_piece = factors.reindex(calls.work.index).to_numpy(np.float64)[calls.forms[calls.owners]]
        pieces, by_piece = calls.pieces[~np.isnan(by_piece)], by_piece[~np.isnan(by_piece)]
        chosen, in_order = marked(pieces, len(self.events)), np.asarray(by_piece[np.argsort(pieces)], np.float64)
        return Edit(lambda replay: replay.scaled_events(chosen, in_order)), self.rows(chosen)

    def largest_work(self, times: "pd.Series[int]") -> str:
        """Like `largest`, for the total times of some rows of `rating.work`."""
        return self._listed(times.groupby(self.rating.work["op_type"]).sum())

    def place(self, rows: Ints) -> str:
        """Name the place in the code that has the most time of `rows`; the empty text if none is recorded."""
        places = places_of(self.profile.recording, rows)
        times = pd.Series(self.durations[rows]).groupby([places["name"], places["source"]]).sum()
        if times.empty or not any(best := cast("tuple[str, str]", times.idxmax())):
            return ""
        where, share = ", ".join(filter(None, best)), times.max() / max(times.sum(), 1)
        return where if share >= _MOSTLY else f"{where} ({share:.0%} of it)"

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
        types = labels.as_text(self.profile.recording.events["op_type"].iloc[rows if named_by is None else named_by])
        return self._listed(pd.Series(self.durations[rows]).groupby(types.to_numpy()).sum())

    def _listed(self, totals: pd.Series) -> str:
        totals = totals.nlargest(3)
        return ", ".join(
            f"{prose.shorten(str(name), 50)} ({format_time(self.per_step(total))})" for name, total in totals.items()
        )
