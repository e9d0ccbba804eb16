"""What kind of step each step is."""

import numpy as np
import pandas as pd

from profwidgets.meaning.roles import Role
from profwidgets.meaning.serving import MIXED, Batch, batch_of
from profwidgets.model import schema, steps
from profwidgets.model.arrays import Ints
from profwidgets.model.flaws import is_flawed
from profwidgets.model.recording import Recording

_COLUMNS = {"phase": "str", "requests": "Int64", "tokens": "Int64"}


def kinds_of(recording: Recording, step_numbers: Ints | pd.Series) -> pd.DataFrame:
    """Return `phase`, `requests` and `tokens` for each of `step_numbers`. The phase is empty where all are alike."""
    return recording.derived(_find).reindex(step_numbers).reset_index(drop=True).fillna({"phase": ""})


def _find(recording: Recording) -> pd.DataFrame:
    """A step has one kind on all ranks, since they wait for each other."""
    found = batches(recording.events)
    return (
        (found if len(found) else _of_training(recording).to_frame("phase"))
        .reindex(columns=list(_COLUMNS))
        .astype(_COLUMNS)
    )


def batches(events: pd.DataFrame) -> pd.DataFrame:
    """Return by step what a server's ranges say of it. Of several ranks the fullest counts."""
    rows = np.flatnonzero(steps.is_iteration(events) & (events["step"].to_numpy() != schema.NO_STEP))
    said = [batch for name in events["name"].iloc[rows] if (batch := batch_of(name))]
    table = pd.DataFrame(said, columns=list(Batch._fields)).astype(_COLUMNS)
    table = table.assign(rank=events["rank"].to_numpy()[rows], step=events["step"].to_numpy()[rows])
    sizes = table.groupby(["step", "rank"])[["requests", "tokens"]].sum(min_count=1).groupby("step").max()
    phases = table.groupby("step")["phase"]
    return sizes.assign(phase=phases.first().mask(phases.nunique() > 1, MIXED))


def _of_training(recording: Recording) -> pd.Series:
    events, windows = recording.events, recording.windows
    sound = np.setdiff1d(windows["step"], windows["step"][is_flawed(windows)])

    def with_role(role: Role) -> pd.Series:
        return pd.Series(np.isin(sound, pd.unique(events["step"].to_numpy()[schema.has_role(events, role)])), sound)

    learns, optimizes, saves = map(with_role, (Role.BACKWARD, Role.OPTIMIZER_STEP, Role.CHECKPOINT))
    phases = pd.Series("training", sound, dtype="str")
    trains = optimizes[learns] if learns.any() else optimizes
    if optimizes.any() and not trains.all():
        phases = phases.mask(optimizes, "optimizer").mask(~optimizes, "accumulation")
    if learns.any():
        phases = phases.mask(~learns & ~optimizes, "evaluation")
    phases = phases.mask(saves, "checkpoint")
    return phases if phases.nunique() > 1 else phases.iloc[:0]
