"""What an exported trace holds beside its events, so that it loads again as it was."""

from dataclasses import replace
from functools import cached_property
from typing import Literal

import msgspec
import pandas as pd

from profwidgets.model.recording import Group, Setup

KEY = "profwidgets"
TEXT_ARGUMENTS = ("op_type", "shapes", "dtypes", "group")
WINDOW_COLUMNS = ["rank", "step", "start_ns", "end_ns", "flaw"]


class ExportHeader(msgspec.Struct, dict=True):
    """A large job's ranks share their groups, so each is listed once, and `setups` have none.

    Attributes:
        windows: Rows of `WINDOW_COLUMNS`. They can depend on work that was not selected.
    """

    format: Literal[1]
    setups: dict[str, Setup]
    groups: list[tuple[str, Group]]
    windows: list[tuple[int, int, int, int, str]]

    @classmethod
    def of(cls, setups: dict[int, Setup], windows: pd.DataFrame) -> "ExportHeader":
        groups = dict.fromkeys(named for setup in setups.values() for named in setup.groups.items())
        bare = {str(rank): replace(setup, groups={}) for rank, setup in setups.items()}
        return cls(1, bare, list(groups), list(windows[WINDOW_COLUMNS].itertuples(index=False, name=None)))

    def setup_of(self, rank: int) -> Setup:
        groups = {name: group for name, group in self.groups if rank in group.ranks or not group.ranks}
        return replace(self.setups.get(str(rank), Setup()), groups=groups)

    def windows_of(self, rank: int) -> pd.DataFrame | None:
        return self._by_rank.get(rank)

    @cached_property
    def _by_rank(self) -> dict[object, pd.DataFrame]:
        table = pd.DataFrame(self.windows, columns=WINDOW_COLUMNS)
        return {rank: own.drop(columns="rank") for rank, own in table.groupby("rank")}
