"""The all-to-alls that send tokens to their experts and back, and the load that their sizes show."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from profwidgets.analysis.ranks.layout import Layout
from profwidgets.meaning.collectives import COMBINE, DISPATCH, expert_exchange
from profwidgets.model import labels

ALL_TO_ALL = "all-to-all"

_SMALL = 0.05  # of a group's largest exchange; counts and weights travel so, with a number for each token's thousands
_SAME_TOTAL = 0.01  # what is sent to the experts comes back, but for padding


@dataclass(frozen=True)
class Exchanges:
    """The matched all-to-alls of a job with experts.

    Attributes:
        calls: Each has a `part`: `DISPATCH`, `COMBINE`, or `ALL_TO_ALL` where neither names nor sizes tell.
        steps: How many steps the calls are of.
    """

    calls: pd.DataFrame
    steps: int

    @classmethod
    def of(cls, calls: pd.DataFrame, layout: Layout) -> Exchanges | None:
        """Embedding tables and sequence parallelism make all-to-alls too, so something must speak of experts."""
        steps, calls = calls["step"].nunique(), calls[labels.among(calls["op_type"], "all_to_all")]
        if calls.empty:
            return None
        named = pd.Series(labels.relabel(calls["name"], expert_exchange).tolist(), calls.index, dtype="str")
        by_order, is_uneven = _by_order(calls[named == ""])
        is_of_experts = (named != "") | labels.among(calls["role"], "ep")
        if not is_of_experts.any() and layout.degrees.get("ep", 1) > 1:
            is_of_experts |= labels.among(calls["role"], "")
        is_of_experts |= calls["group"].isin(calls["group"][is_uneven.reindex(calls.index, fill_value=False)])
        parts = named.mask(named == "", by_order)
        return cls(calls.assign(part=parts)[is_of_experts], steps) if is_of_experts.any() else None

    @property
    def table(self) -> pd.DataFrame:
        """By `rank` and `part`, per step: `calls`, `time_ns`, its `hidden_ns` and `wait_ns`, and `bytes` sent."""
        calls = self.calls.assign(hidden_ns=self.calls["duration_ns"] - self.calls["exposed_ns"], calls=1)
        calls = calls.rename(columns={"duration_ns": "time_ns"}).astype({"bytes": "float64", "rank": "int64"})
        sums = calls.groupby(["rank", "part"])[["calls", "time_ns", "hidden_ns", "wait_ns", "bytes"]].sum(min_count=1)
        return (
            (sums / self.steps).reset_index().sort_values(["rank", "part"], ascending=[True, False], ignore_index=True)
        )

    @property
    def loads(self) -> pd.Series:
        """By rank, the tokens that its experts get, against the mean of its group. It sends that many back."""
        back = self.calls[(self.calls["part"] == COMBINE) & (self.calls["members_seen"] > 1)].dropna(subset="bytes")
        sizes = back["bytes"].astype("float64")
        even = sizes.groupby(back["call"]).transform("mean")
        return (sizes.groupby(back["rank"]).sum() / even.groupby(back["rank"]).sum()).dropna()


def _by_order(calls: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Return each call's part, and whether it is in a step whose sizes are those of experts with uneven loads.

    A group's large calls go there and back in turn, if their sizes bear that out: equal in sum, and more even on the
    way there, where each rank sends its own batch. An embedding table's exchange is the other way round.
    """
    sizes = calls["bytes"].astype("float64").groupby(calls["call"])
    each = calls.groupby("call")[["group", "step", "ordinal"]].first().assign(mean=sizes.mean())
    each = each.assign(spread=sizes.max() - sizes.min()).sort_values("ordinal")
    is_small = each["mean"] < _SMALL * each.groupby("group", observed=True)["mean"].transform("max")
    large = each[~is_small]
    in_step = large.groupby(["group", "step"], observed=True)
    goes_there, following = in_step.cumcount() % 2 == 0, in_step[["mean", "spread"]].shift(-1)
    is_answered = (following["mean"] - large["mean"]).abs() <= _SAME_TOTAL * large["mean"]
    is_answered &= (large["mean"] > 0) & (large["spread"] <= following["spread"] / 2)
    keys = [large["group"], large["step"]]
    holds = (is_answered | ~goes_there).groupby(keys, observed=True).transform("all")
    is_uneven = holds & (large["spread"] > 0).groupby(keys, observed=True).transform("any")
    parts = pd.Series(np.select([~holds, goes_there], [ALL_TO_ALL, DISPATCH], COMBINE), large.index, dtype="str")
    return calls["call"].map(parts).fillna(ALL_TO_ALL), calls["call"].isin(large.index[is_uneven])
