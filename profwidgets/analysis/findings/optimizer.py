"""An optimizer that spells its formula out in elementwise kernels."""

import numpy as np

from profwidgets.analysis.findings.suspicion import Run, Suspicion
from profwidgets.analysis.prediction.predict import Edit
from profwidgets.meaning import remedies
from profwidgets.meaning.families import family_of
from profwidgets.meaning.roles import Role
from profwidgets.model import labels, links
from profwidgets.model.arrays import marked, pick

_FUSED_TIME = 0.5  # a fused SGD with momentum passes over the tensors 5 times for 8, and a fused Adam 7 times for 20
_FEWEST_TYPES = 2  # with one type of kernel, there is one pass already
_LEAST_PLAIN_SHARE = 0.8  # of its time; an optimizer that mostly does other work has no fused form


def unfused(run: Run) -> Suspicion | None:
    events, types = run.events, run.events.frame["op_type"]
    ranges = links.outermost(events.parent, events.has_role(Role.OPTIMIZER_STEP))
    if not len(steps := run.rows(ranges)):
        return None
    inside = events.with_contents(ranges)
    kernels = run.rows(events.is_kernel & (inside | pick(inside, events.launcher, False)))
    rows = kernels[labels.matches(labels.relabel(types.array[kernels], str), _is_plain)]
    is_mostly_plain = run.durations[rows].sum() >= _LEAST_PLAIN_SHARE * run.durations[kernels].sum()
    if types.iloc[rows].nunique() < _FEWEST_TYPES or not is_mostly_plain:
        return None
    evidence = (
        f"{types.iloc[steps[0]]} runs {run.count(rows)} elementwise kernels a step, which take {run.time(rows)}: "
        f"{run.largest(rows)}. It takes {run.time(steps)} on the host. A fused one is taken to need half of each."
    )
    halved = marked(np.append(rows, steps), len(events))
    cure = Edit(lambda replay: replay.scaled_events(halved, _FUSED_TIME))
    return Suspicion("Unfused optimizer", evidence, remedies.FUSE_OPTIMIZER, cure, rows)


def _is_plain(op_type: str) -> bool:
    if remedies.FUSED_OPTIMIZER.search(op_type):
        return False
    return bool(remedies.PLAIN_UPDATE.search(op_type)) or family_of(op_type, "") in ("elementwise", "layout")
