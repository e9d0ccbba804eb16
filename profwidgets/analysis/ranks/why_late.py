"""Why a rank is late, in words."""

import pandas as pd

from profwidgets.analysis import host_activity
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
_LARGE_KERNEL = 0.02  # of all kernel time; smaller types are too noisy to show that all are slower


def cause_of(own: pd.Series, usual: pd.Series, late_start_ns: float, *, on_device: bool) -> str:
    """Compare a rank's time per step with its median peer's. Both are indexed by category and name."""
    own, usual = own.align(usual, fill_value=0)
    extra = (own - usual).sort_values(ascending=False)
    category = extra.index.get_level_values("category")
    work = "kernels" if on_device else "operators"
    parts = [(late_start_ns, f"a late start of its first recorded step ({_more(late_start_ns)})")]
    if "compute" in category:
        parts.append(_computing(own.loc["compute"], usual.loc["compute"], work))
    for kind, name, time in extra[category != "compute"].head(_MOST_NAMED).reset_index().itertuples(index=False):
        place = "copies: " if kind == "copy" else "host work: "
        parts.append((time, f"{_HOST_WORDS.get(name) or place + shorten(name, 60)} ({_more(time)})"))
    total = sum(time for time, _ in parts if time > 0)
    named = [text for time, text in sorted(parts, reverse=True) if time > _WORTH_NAMING * total][:_MOST_NAMED]
    return "; ".join(named) or "many small things, none of which stands out"


def has_late_start(stragglers: pd.DataFrame) -> bool:
    """Tell whether a late start is a notable part of any straggler's excess."""
    is_notable = stragglers["late_start_ns"] > _WORTH_NAMING * stragglers["excess_ns"]
    return bool((stragglers["is_straggler"] & is_notable).any())


def _computing(own: pd.Series, usual: pd.Series, work: str) -> tuple[float, str]:
    extra, total = (own - usual).sort_values(ascending=False), float(own.sum() - usual.sum())
    names = ", ".join(shorten(str(name), 60) for name in extra[extra > _WORTH_NAMING * total].index[:_MOST_NAMED])
    large = usual > _LARGE_KERNEL * usual.sum()
    if large.sum() > 2 and total > 0 and (own[large] / usual[large] - 1).min() > total / usual.sum() / 2:
        ratio = own.sum() / usual.sum()
        return total, f"all {work} take {ratio:.2f}× as long, most of all {names or extra.index[0]} ({_more(total)})"
    return total, f"{work}: {names or extra.index[0]} ({_more(total)})"


def _more(time: float) -> str:
    return f"{format_time(time, signed=True)} a step"
