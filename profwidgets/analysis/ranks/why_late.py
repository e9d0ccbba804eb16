"""Why a rank is late, in words."""

import pandas as pd

from profwidgets.analysis import host_activity
from profwidgets.analysis.ranks.work import StepWork
from profwidgets.model.prose import shorten
from profwidgets.model.units import format_time

LATE_START_CAVEAT = (
    "A late start is seen only where a recording, or a choice of steps, begins. It can be the end of a slow step "
    "before, or just a profiler that started later; more steps tell which."
)
_HOST_WORDS = {
    host_activity.DATA_LOADING: "data loading in the DataLoader",
    host_activity.NOT_RECORDED: "work that the recording does not show",
}
_MOST_NAMED = 3  # so many can be read in one sentence
_WORTH_NAMING = 0.15  # of the excess; curing less would not cure the rank
_NEARLY_ALL = 0.8  # of an excess; a name with less gets its own figure, lest it be blamed for the whole
_LARGE_KERNEL = 0.02  # of all kernel time; smaller types are too noisy to show that all are slower


def cause_of(work: StepWork, peer: StepWork, late_start_ns: float, *, on_device: bool, has_experts: bool) -> str:
    """Compare a rank's step with its median peer's."""
    own, usual = work.times.align(peer.times, fill_value=0)
    extra = (own - usual).sort_values(ascending=False)
    category = extra.index.get_level_values("category")
    parts = [(late_start_ns, f"a late start of its first recorded step ({_more(late_start_ns)})")]
    if "compute" in category:
        parts.append(_computing(work, peer, "kernels" if on_device else "operators", has_experts=has_experts))
    for kind, name, time in extra[category != "compute"].head(_MOST_NAMED).reset_index().itertuples(index=False):
        place = "copies: " if kind == "copy" else "host work: "
        parts.append((time, f"{_HOST_WORDS.get(name) or place + shorten(name, 60)} ({_more(time)})"))
    total = sum(time for time, _ in parts if time > 0)
    named = [text for time, text in sorted(parts, reverse=True) if time > _WORTH_NAMING * total][:_MOST_NAMED]
    return "; ".join(named) or "many small things, none of which stands out"


def cause_by_sums(work: StepWork, peer: StepWork, excess_ns: float) -> str:
    """For where one of the two has no events."""
    compute = float(work.compute.sum() - peer.compute.sum())
    parts = sorted([(compute, "kernels"), (excess_ns - compute, "an idle device")], reverse=True)
    named = "; ".join(f"{what} ({_more(time)})" for time, what in parts if time > _WORTH_NAMING * excess_ns)
    return f"{named}. The profiler's tables do not tell more work from a slower device or host"


def has_late_start(stragglers: pd.DataFrame) -> bool:
    """Tell whether a late start is a notable part of any straggler's excess."""
    is_notable = stragglers["late_start_ns"] > _WORTH_NAMING * stragglers["excess_ns"]
    return bool((stragglers["is_straggler"] & is_notable).any())


def extra_compute(work: StepWork, peer: StepWork) -> str:
    """Name the types that take longest beyond the peer's, and the size that marks the extra calls."""
    extra = work.compute.sub(peer.compute, fill_value=0).nlargest(_MOST_NAMED)
    extra = extra[extra >= _WORTH_NAMING * extra.max()]
    listed = ", ".join(f"{shorten(str(name), 60)} ({format_time(time, signed=True)})" for name, time in extra.items())
    size = work.telling_size(peer) if work.more_work_ns(peer) > 0 else None
    return f"mostly on tensors with an axis of {size}, led by {listed}" if size else f"led by {listed}"


def _computing(work: StepWork, peer: StepWork, unit: str, *, has_experts: bool) -> tuple[float, str]:
    own, usual = work.compute.align(peer.compute, fill_value=0)
    extra, total = (own - usual).sort_values(ascending=False), float(own.sum() - usual.sum())
    # On the CPU a backward operator has no shapes, so the calls that do stand for the rest.
    with_shapes = float(work.forms["time_ns"].sum() - peer.forms["time_ns"].sum())
    if total > 0 and work.more_work_ns(peer) > max(with_shapes / 2, _WORTH_NAMING * total):
        reason = "more work, as from uneven load across experts" if has_experts else "more work than its peer"
        return total, f"{reason} ({_more(total)}), {extra_compute(work, peer)}"
    named = extra.head(max(min((extra > _WORTH_NAMING * total).sum(), _MOST_NAMED), 1))
    names = ", ".join(shorten(str(name), 60) for name in named.index)
    large = usual > _LARGE_KERNEL * usual.sum()
    if large.sum() > 2 and total > 0 and (own[large] / usual[large] - 1).min() > total / usual.sum() / 2:
        return total, f"all {unit} take {own.sum() / usual.sum():.2f}× as long, most of all {names} ({_more(total)})"
    if named.sum() < _NEARLY_ALL * total:
        return total, f"{unit} ({_more(total)}), {extra_compute(work, peer)}"
    return total, f"{unit}: {names} ({_more(total)})"


def _more(time: float) -> str:
    return f"{format_time(time, signed=True)} a step"
