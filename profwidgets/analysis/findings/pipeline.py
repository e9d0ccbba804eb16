"""Ways in which the stages of a pipeline hold each other up."""

import numpy as np
import pandas as pd

from profwidgets.analysis.findings.suspicion import Run, Suspicion
from profwidgets.analysis.prediction.predict import Edit
from profwidgets.analysis.ranks.job import Job
from profwidgets.analysis.ranks.work import computes
from profwidgets.model.arrays import Mask

_MOVE_LAYERS = (
    "Move layers off that stage until the stages take equally long, or split the model into more chunks than stages "
    "and interleave them. Nothing here points to a faulty device."
)
_LOOK_AT_THE_MACHINE = "Look for throttling, a faulty device or another job on the machines of that stage."
_RECORD_SHAPES = "Record with shapes, to learn whether to move layers off that stage or to look at its machines."


def uneven_stages(run: Run, job: Job) -> Suspicion | None:
    if not job.layout.stages or (heavy := job.imbalance) is None:
        return None
    if not {heavy.stage, heavy.usual_stage} <= {job.layout.stages.get(rank) for rank in run.profile.ranks}:
        return None  # a stage with no events cannot be replayed
    kernels = computes(run.profile) & np.isin(run.events.rank, list(job.layout.stages))
    stage = pd.Series(run.events.rank[kernels]).map(job.layout.stages)
    if heavy.is_slow:
        factors = np.where(stage == heavy.stage, 1 / (heavy.heavy.pace_against(heavy.usual) or 1), 1)
        title, advice, gain = "A slow pipeline stage", _LOOK_AT_THE_MACHINE, "that stage at the other's pace"
    else:
        factors = stage.map(_levelling(run, job, kernels)).fillna(1).to_numpy()
        is_explained = heavy.heavy.pace_against(heavy.usual) or heavy.heavy.more_work_ns(heavy.usual) > 0
        title, advice = "Uneven pipeline stages", _MOVE_LAYERS if is_explained else _RECORD_SHAPES
        gain = "the same compute, shared evenly among the recorded stages"
    cure = Edit(lambda replay: replay.scaled_events(kernels, factors))
    return Suspicion(title, f"{heavy.sentence()} The gain is that of {gain}.", advice, cure, ranks=tuple(heavy.ranks))


def _levelling(run: Run, job: Job, kernels: Mask) -> "pd.Series[float]":
    """Return, by stage, the factor that brings its compute to the mean of all stages."""
    rows = run.rows(kernels)
    by_rank = pd.Series(run.durations[rows]).groupby(run.events.rank[rows]).sum()
    by_stage = by_rank.groupby(by_rank.index.map(job.layout.stages)).mean()
    return by_stage.mean() / by_stage
