"""Whether a candidate is slower than allowed: yes, no, or the data cannot tell."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from profwidgets.analysis import trust
from profwidgets.analysis.breakdown import require_times
from profwidgets.analysis.comparison import phases, step_tables
from profwidgets.analysis.comparison.comparison import Comparison
from profwidgets.analysis.comparison.timing import RUNS
from profwidgets.analysis.comparison.verdict import Difference
from profwidgets.analysis.comparison.wording import ONE_LAUNCH
from profwidgets.analysis.launches import launch_count, samples_of
from profwidgets.model.arrays import Floats
from profwidgets.model.errors import ProfileError
from profwidgets.model.flaws import is_flawed
from profwidgets.model.profile import Profile
from profwidgets.model.prose import step_words
from profwidgets.model.steps import has_marks
from profwidgets.model.units import format_share

PASSED, FAILED, CANNOT_TELL = "Passed", "Failed", "Cannot tell"

_FEWEST_ORDERS = 20  # by chance, all of one side's samples lie above all of the other's once in so many


class Judgement(NamedTuple):
    outcome: str
    text: str


def judge(comparison: Comparison, allowed: float) -> Judgement:
    """`allowed` is a share of the base's step."""
    given = comparison.base, comparison.candidate
    _require_comparable(*given)
    runs, notes = [], []
    for which, profile in zip(RUNS, given, strict=True):
        run = trust.trusted(profile)
        if is_flawed(run.windows).any():
            return Judgement(CANNOT_TELL, f"{CANNOT_TELL}. {trust.caveat(profile, which)}")
        if warm_up := step_tables.warm_up_steps(run):
            run = replace(run, only_steps=tuple(step for step in run.steps if step not in warm_up))
            notes.append(f"This leaves out {step_words(warm_up)} of the {which} as warm-up.")
        runs.append(run)
    if phases.are_of_several_kinds(runs):
        outcome, evidence = _outcome_by_phase(runs, allowed)
    else:
        outcome, evidence = _outcome(runs, [_step_times(run) for run in runs], allowed)
    if max(map(launch_count, runs)) == 1:
        notes.append(ONE_LAUNCH)
    return Judgement(outcome, " ".join([f"{outcome}: {evidence}; the limit is +{100 * allowed:g}%.", *notes]))


def _require_comparable(base: Profile, candidate: Profile) -> None:
    for profile in (base, candidate):
        require_times(profile)
    if has_marks(base.recording.events) != has_marks(candidate.recording.events):
        lacking = "candidate" if has_marks(base.recording.events) else "base"
        raise ProfileError(
            f"The {lacking} has no step marks and the other run has, so their times cannot be compared. "
            "Record both with steps, or name a range that both have with --step-marks."
        )


def _outcome_by_phase(runs: list[Profile], allowed: float) -> tuple[str, str]:
    """The worst phase decides, at like batch sizes. The mix is the load's doing, and no regression."""
    found = [(like.phase, *_outcome(like.runs, like.samples, allowed)) for like in phases.like_steps(runs)]
    for worst in (FAILED, CANNOT_TELL, PASSED):
        if evidence := [f"in steps of {phase}, {text}" for phase, outcome, text in found if outcome == worst]:
            return worst, "; ".join(evidence)
    return CANNOT_TELL, "the runs have no steps of the same phase and a like batch size"


def _outcome(runs: list[Profile], samples: list[Floats], allowed: float) -> tuple[str, str]:
    base, candidate = samples
    if not base.mean() > 0:
        raise ProfileError("The base's steps take no time, so there is no share of them to allow.")
    difference = Difference.of(*step_tables.estimates([own[np.newaxis] for own in samples], runs))
    delta, margin = float(difference.delta[0]) / base.mean(), float(difference.margin[0]) / base.mean()
    low, high = delta - margin, delta + margin
    if math.isnan(margin):
        evidence = f"a run has a single step, so noise is unknown; the plain change is {_signed(delta)}"
        return FAILED if delta > allowed else CANNOT_TELL, evidence
    # One very slow step widens the interval, and must not save a run whose every step is too slow.
    is_alike = (launch_count(runs[0]) > 1) == (launch_count(runs[1]) > 1)
    if is_alike and math.comb(len(base) + len(candidate), len(base)) >= _FEWEST_ORDERS:
        gap = (candidate.min() - base.max()) / base.mean()
        low = max(low, gap) if gap > allowed else low
    if low > allowed:
        return FAILED, f"beyond noise, the step changed by at least {_signed(low)}"
    if high <= allowed:
        return PASSED, f"beyond noise, the step changed by at most {_signed(high)}"
    return CANNOT_TELL, f"the step changed by between {_signed(low)} and {_signed(high)}"


def _step_times(run: Profile) -> Floats:
    windows = run.windows
    times = (windows["end_ns"] - windows["start_ns"]).groupby(samples_of(windows)).mean()
    return times.to_numpy(dtype=np.float64)


def _signed(share: float) -> str:
    return format_share(share, signed=True)
