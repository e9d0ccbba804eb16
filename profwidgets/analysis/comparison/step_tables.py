"""The tables of a comparison that are made of whole steps."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from profwidgets.analysis.attribution import step_causes
from profwidgets.analysis.breakdown import PARTS, has_times, step_times
from profwidgets.analysis.comparison.compared_run import ComparedRun
from profwidgets.analysis.comparison.timing import RUNS
from profwidgets.analysis.comparison.verdict import Difference, Estimate
from profwidgets.analysis.stats import MAD_TO_DEVIATION, diff_ratio

_METRICS = ["step_ns", *PARTS, "communication_ns"]
_SOURCES = ["from_calls_ns", "from_shapes_ns", "from_speed_ns"]
_FEWEST_STEPS_FOR_OUTLIERS = 3  # of two steps, neither is the odd one
_OUTLIER_DEVIATIONS = 5 * MAD_TO_DEVIATION  # the spread of a few steps is a poor estimate, so it takes many
_OUTLIER_SHARE = 0.2  # steady steps have next to no spread, and a smaller excess moves no mean


def is_replay(runs: Sequence[ComparedRun]) -> bool:
    """Whether the candidate is a prediction of the base's own steps."""
    base, candidate = (run.profile for run in runs)
    is_same_recording = len(base.recording.events) == len(candidate.recording.events) and base.recording.parts.equals(
        candidate.recording.parts
    )
    return bool(candidate.assumptions) and is_same_recording and base.steps == candidate.steps


def overview_table(runs: Sequence[ComparedRun]) -> pd.DataFrame:
    times = [step_times(run.profile) for run in runs]
    base, candidate = (found[_METRICS].mean().to_numpy() for found in times)
    # The ranks of one step wait for each other, so only steps are independent samples.
    samples = [found.groupby("step")[_METRICS].mean().to_numpy().T for found in times]
    estimates = [replace(Estimate.of_samples(s), mean=mean) for s, mean in zip(samples, (base, candidate), strict=True)]
    if is_replay(runs):  # each step is then paired with its own prediction
        paired = Estimate.of_samples(samples[1] - samples[0])
        estimates = [replace(paired, mean=base, variance=0 * base), replace(paired, mean=candidate)]
    difference = Difference.of(*estimates)
    return pd.DataFrame(
        {
            "metric": [metric.removesuffix("_ns").replace("_", " ") for metric in _METRICS],
            "base_ns": base,
            "candidate_ns": candidate,
            "delta_ns": difference.delta,
            "delta_low_ns": difference.delta - difference.margin,
            "delta_high_ns": difference.delta + difference.margin,
            "ratio": diff_ratio(base, candidate),
            "verdict": difference.verdicts(jointly=False),
        }
    )


def causes_table(runs: Sequence[ComparedRun], kernels: pd.DataFrame) -> pd.DataFrame:
    """`kernels` is the table by `op_type` alone, which says where a kernel type's change came from."""
    totals = {
        f"{which}_ns": step_causes(run.profile, pd.Categorical(run.events["op_type"]))
        .groupby(["category", "name"])["time_ns"]
        .sum()
        / run.size
        for which, run in zip(RUNS, runs, strict=True)
    }
    table = pd.DataFrame(totals).fillna(0.0).reset_index()
    table.insert(2, "delta_ns", table["candidate_ns"] - table["base_ns"])
    sources = kernels.set_index("op_type")[_SOURCES].reindex(table["name"], fill_value=0.0).reset_index(drop=True)
    sources["from_overlap_ns"] = (table["delta_ns"] - sources.sum(axis="columns")).round(6) + 0.0
    table = table.join(sources[table["category"] == "compute"])
    return table.sort_values(["delta_ns", "category", "name"], ascending=[False, True, True], ignore_index=True)


def outlier_steps(runs: Sequence[ComparedRun]) -> pd.DataFrame:
    found = []
    for which, run in zip(RUNS, runs, strict=True):
        windows = run.profile.windows
        times = (windows["end_ns"] - windows["start_ns"]).groupby(windows["step"]).mean()
        if len(times) >= _FEWEST_STEPS_FOR_OUTLIERS and has_times(run.profile):
            typical = times.median()
            allowed = max(_OUTLIER_DEVIATIONS * (times - typical).abs().median(), _OUTLIER_SHARE * typical)
            recorded = set(run.events["step"].unique().tolist())
            for step, time in times[(times - typical).abs() > allowed].items():
                is_warm_up = time > typical and int(step) - 1 not in recorded - {-1}
                found.append((which, step, time, typical, "warm-up" if is_warm_up else "outlier"))
    return pd.DataFrame(found, columns=["run", "step", "step_ns", "typical_ns", "reason"])
