"""What is worth changing in a run, with the gain of each as replayed."""

import pandas as pd

from profwidgets.analysis import trust
from profwidgets.analysis.breakdown import has_times, mean_step_ns
from profwidgets.analysis.findings import communication, host, kernels
from profwidgets.analysis.findings.suspicion import Run
from profwidgets.analysis.prediction.predict import NoMatchError, what_if
from profwidgets.model.profile import Profile, require_profile

_CHECKS = (
    host.data_loading,
    host.launch_bound,
    host.blocking_calls,
    communication.slow_ranks,
    communication.exposed,
    communication.small_messages,
    kernels.fusible_chains,
    kernels.conversions,
    kernels.fallbacks,
)
_COLUMNS = {"title": "str", "evidence": "str", "gain_ns": "int64", "advice": "str", "gain_share": "float64"}
_SMALLEST_SHARE = 0.01  # the replay's own error is about as large


def findings(profile: Profile) -> pd.DataFrame:
    """Return `title`, `evidence`, `gain_ns` and `advice` for each thing worth changing, largest gain first.

    `gain_ns` is how much shorter the mean step is when replayed without that cause, and `gain_share` its share of the
    step. Each is replayed alone, so gains do not add up. What gains under 1% is left out, and a profile whose step
    times are unknown has no findings.
    """
    require_profile(profile, "findings")
    profile = trust.trusted(profile)
    step_ns, found = mean_step_ns(profile), []
    if has_times(profile) and step_ns > 0:
        run = Run(profile)
        for suspicion in filter(None, (check(run) for check in _CHECKS)):
            try:
                gain = step_ns - mean_step_ns(what_if(profile, suspicion.cure))
            except NoMatchError:
                continue
            if gain >= _SMALLEST_SHARE * step_ns:
                found.append((suspicion.title, suspicion.evidence, round(gain), suspicion.advice, gain / step_ns))
    table = pd.DataFrame(found, columns=list(_COLUMNS)).astype(_COLUMNS)
    return table.sort_values("gain_ns", ascending=False, kind="stable", ignore_index=True)
