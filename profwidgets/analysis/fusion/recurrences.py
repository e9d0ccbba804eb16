"""Finding the kernels of one step again in every other step and rank."""

import numpy as np
import pandas as pd

from profwidgets.model import labels
from profwidgets.model.graph import Graph
from profwidgets.model.profile import Profile

_LIKENESS = ["kind", "op_type", "shapes"]
_KEY = [*_LIKENESS, "ordinal", "out_of"]


def recurrences(graph: Graph, members: pd.DataFrame, profile: Profile) -> pd.DataFrame:
    """Return `rank`, `step`, `cluster` and `row` for the kernels of `members`, which has `node` and `cluster`.

    A kernel recurs as the one with the same type and shapes at the same place among its like, in a step that has
    equally many of them. A cluster is left out of a step that lacks one of its kernels.
    """
    wanted = graph.kernels.merge(members, on="node")
    if graph.profile is None or wanted.empty:
        return pd.DataFrame(columns=["rank", "step", "cluster", "row"], dtype=np.int64)
    measured = graph.profile.recording.events
    op_types = set(measured["op_type"].iloc[wanted["row"].to_numpy()])
    keys = wanted.merge(_keyed(measured, op_types), on="row")[["cluster", *_KEY]]
    keys = keys.assign(needed=keys.groupby("cluster")["cluster"].transform("size"))
    found = _keyed(profile.recording.events, op_types).merge(profile.windows[["rank", "step"]]).merge(keys, on=_KEY)
    # A graph of several steps has each cluster several times, and all of them fit every step.
    found = found.sort_values(["row", "cluster"]).drop_duplicates("row")
    is_whole = found.groupby(["rank", "step", "cluster"])["row"].transform("size") == found["needed"]
    return found.loc[is_whole, ["rank", "step", "cluster", "row"]].reset_index(drop=True)


def _keyed(events: pd.DataFrame, op_types: set[str]) -> pd.DataFrame:
    rows = np.flatnonzero(labels.among(events["op_type"], *op_types))
    found = events[["rank", "step", *_LIKENESS]].iloc[rows].assign(row=rows)
    alike = found.groupby(["rank", "step", *_LIKENESS], observed=True)["row"]
    return found.assign(ordinal=alike.cumcount(), out_of=alike.transform("size"))
