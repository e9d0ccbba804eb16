"""Which stage of a pipeline each rank is."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from profwidgets.analysis.ranks.calls.groups_from_files import is_whole_job
from profwidgets.analysis.ranks.calls.of_one_rank import is_point_to_point
from profwidgets.meaning.collectives import group_role
from profwidgets.model.arrays import Mask
from profwidgets.model.recording import Setup


@dataclass(frozen=True)
class Layout:
    """`stages` is by rank, and empty if the job is no pipeline. `depth` is its number of stages, where known."""

    stages: Mapping[int, int] = field(default_factory=dict)
    depth: int | None = None

    @classmethod
    def of(cls, calls: pd.DataFrame, setups: Mapping[int, Setup]) -> "Layout":
        """Take the stages from the files' groups, or else from who sends to whom in the matched `calls`."""
        stated = {
            rank: group.ranks
            for rank, setup in setups.items()
            for group in setup.groups.values()
            if group_role(group.role) == "pp" and len(group.ranks) > 1 and rank in group.ranks
        }
        if stated:
            return cls({rank: ranks.index(rank) for rank, ranks in stated.items()}, max(map(len, stated.values())))
        stages = _along_sends(calls[is_point_to_point(calls)])
        return cls(stages, max(stages.values()) + 1 if stages and is_whole_job(setups) else None)

    def ranks_of(self, stage: int) -> list[int]:
        return sorted(rank for rank, own in self.stages.items() if own == stage)

    def name_of(self, stage: int) -> str:
        return "the last stage" if stage + 1 == self.depth else f"stage {stage}"

    def between_stages(self, calls: pd.DataFrame) -> Mask:
        """Mark the matched calls in which a rank meets another stage."""
        stage = calls["rank"].map(self.stages)
        spans_stages = stage.groupby(calls["call"]).transform("nunique") > 1
        return np.asarray(stage.notna() & (spans_stages | is_point_to_point(calls)))


def _along_sends(transfers: pd.DataFrame) -> dict[int, int]:
    """A first stage opens a step with a send, and every other stage with a receive from the one before it."""
    if transfers.empty:
        return {}
    # The first recorded step may have lost its opening.
    transfers = transfers[transfers["step"] == transfers.groupby("rank")["step"].transform("max")]
    openings = transfers.groupby("rank").head(1).set_index("rank")
    sends = transfers[transfers["op_type"] == "send"]
    senders, first_sends = sends.set_index("call")["rank"].to_dict(), sends.groupby("rank")["start_ns"].min()
    receives = openings[openings["op_type"] == "recv"]
    # In a ring, as of context parallelism, a rank sends without waiting for what it receives.
    if (first_sends.reindex(receives.index) < receives["start_ns"] + receives["duration_ns"]).any():
        return {}
    following = {senders.get(call): rank for rank, call in receives["call"].to_dict().items()}
    stages: dict[int, int] = {}
    for first in openings.index[openings["op_type"] == "send"].tolist():
        chain = [first]
        while chain[-1] in following:
            chain.append(following[chain[-1]])
        if len(chain) > 1:
            stages |= {rank: stage for stage, rank in enumerate(chain)}
    return stages if len(stages) == len(openings) else {}
