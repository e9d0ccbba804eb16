"""The largest groups of several runs side by side, with their quantiles: what a plot of durations shows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from profwidgets.analysis.stats import Spread
from profwidgets.model.profile import Profile

LEVELS = np.unique(np.r_[np.linspace(0, 1, 51), 0.01, 0.25, 0.75, 0.99, 0.995, 0.999].round(4))


class Spreads:
    """The durations of one kind of event in each run, grouped by one column; of one `op_type` if given."""

    def __init__(self, profiles: Sequence[Profile], kind: str, by: str, op_type: str | None = None) -> None:
        self._by, self._spreads = by, [Spread.of(profile, kind, by, op_type=op_type) for profile in profiles]
        totals = pd.concat(
            spread.stats.set_index(by)["sum_ns"] / max(len(profile.windows), 1)
            for spread, profile in zip(self._spreads, profiles, strict=True)
        )
        self.groups: list[str | int] = (
            totals.groupby(level=0).max().sort_values(ascending=False, kind="stable").index.tolist()
        )
        self.calls_outside_steps = sum(spread.calls_outside_steps for spread in self._spreads)

    def table(self, runs: Sequence[str], top: int, also: str | int | None = None) -> pd.DataFrame:
        """Return `run`, the columns of `duration_stats`, `group` as a caption, and `quantiles_ns` at `LEVELS`."""
        groups = self.groups[:top] + [group for group in self.groups[top:] if group == also]
        tables = []
        for run, spread in zip(runs, self._spreads, strict=True):
            stats = spread.stats[spread.stats[self._by].isin(groups)]
            curves = list(spread.durations.quantiles(LEVELS, stats.index.to_numpy()))
            tables.append(stats.assign(group=list(map(self.caption, stats[self._by])), quantiles_ns=curves))
            tables[-1].insert(0, "run", run)
        table = pd.concat(tables, ignore_index=True)
        places = (
            table[self._by] if self._by in ("rank", "step") else pd.Index(groups).get_indexer(pd.Index(table[self._by]))
        )
        return table.iloc[np.argsort(places, kind="stable")].reset_index(drop=True)

    def caption(self, group: object) -> str:
        if self._by in ("rank", "step"):
            return "outside the steps" if group == -1 else f"{self._by} {group}"
        return str(group) or "(not recorded)"
