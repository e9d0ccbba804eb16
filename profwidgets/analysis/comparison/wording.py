"""What a comparison says in words: its answer, and what could mislead."""

from collections.abc import Iterator, Sequence

import pandas as pd

from profwidgets.analysis import host_activity
from profwidgets.analysis.breakdown import cut_short_steps
from profwidgets.analysis.comparison.compared_run import ComparedRun
from profwidgets.analysis.comparison.timing import RUNS
from profwidgets.meaning.host_names import STEP_MARK
from profwidgets.meaning.roles import Role
from profwidgets.model import labels
from profwidgets.model.profile import Profile
from profwidgets.model.prose import brief_list, first_few, plural, shorten
from profwidgets.model.schema import has_role
from profwidgets.model.units import format_share, format_time

_SOURCES = {
    "from_calls_ns": ("more calls", "fewer calls"),
    "from_shapes_ns": ("other shapes", "other shapes"),
    "from_speed_ns": ("slower calls", "faster calls"),
    "from_overlap_ns": ("less overlap", "more overlap"),
}


def describe_cause(category: str, name: str) -> str:
    name = shorten(name, 70)
    if category != "idle":
        return {"compute": name, "communication": f"exposed {name}", "copy": f"exposed copies ({name})"}[category]
    special = {
        host_activity.DATA_LOADING: "idle time in the DataLoader",
        host_activity.NOT_RECORDED: "idle time (the host was not recorded)",
    }
    return special.get(name, f"idle time in {name}")


def summary(step: pd.Series, causes: pd.DataFrame, *, is_replay: bool) -> str:
    """Sum up the overview's row `step` and the causes in one sentence. A replay shares its recording's noise."""
    delta, base = step["delta_ns"], step["base_ns"]
    if delta == 0:
        return f"A step takes {format_time(base)} in both runs."
    share = f" ({format_share(delta / base, signed=True)})" if base else ""
    change = f"{format_time(abs(delta))} {'slower' if delta > 0 else 'faster'} per step{share}"
    if step["verdict"] == "same" and not is_replay:
        return f"The runs are about as fast: the candidate is only {change}."
    doubt = ""
    if step["verdict"] == "unsure" and not is_replay:
        doubt = (
            ", though one step cannot tell that from noise"
            if pd.isna(step["delta_low_ns"])
            else ", though that may be noise"
        )
    top = causes.iloc[0 if delta > 0 else -1]
    same_way = causes["delta_ns"][causes["delta_ns"] * delta > 0].sum()
    extent = "mostly from" if top["delta_ns"] / same_way > 0.5 else "the largest cause being"
    detail = format_time(top["delta_ns"], signed=True)
    if top["category"] == "compute" and top["base_ns"] and top["candidate_ns"]:
        source = max(_SOURCES, key=lambda column: top[column] / delta)
        detail += f", through {_SOURCES[source][int(delta < 0)]}"
    elif top["category"] == "compute":
        detail += ", new in the candidate" if delta > 0 else ", gone from the candidate"
    cause = f"{describe_cause(top['category'], top['name'])} ({detail})"
    if top["delta_ns"] / delta > 1.5:
        against = causes.iloc[-1 if delta > 0 else 0]
        cause += f", partly offset by {describe_cause(against['category'], against['name'])} and others"
    return f"The {'prediction' if is_replay else 'candidate'} is {change}, {extent} {cause}{doubt}."


def describe_steps(step: pd.Series, base_name: str, candidate_name: str) -> str:
    base, candidate = (format_time(step[f"{which}_ns"]) for which in RUNS)
    times = f"A step takes {base} in the base ({base_name}) and {candidate} in the candidate ({candidate_name})."
    if pd.isna(step["delta_low_ns"]):
        return f"{times} Record two steps or more of each to get an interval."
    low, high = (format_time(step[column], signed=True) for column in ("delta_low_ns", "delta_high_ns"))
    return f"{times} The change is between {low} and {high}, with 95% confidence."


def _recording_conditions(profile: Profile) -> dict[str, str]:
    setups, kinds = profile.setups.values(), profile.recording.events["kind"]
    has_operators = labels.among(kinds, "operator")

    def recorded(found: object) -> str:
        return ("on" if found else "off") if has_operators.any() else ""

    return {
        "platform": profile.platform.name,
        "device": ", ".join(sorted({setup.device for setup in setups} - {""})),
        "world size": ", ".join(sorted({str(setup.world_size) for setup in setups if setup.world_size})),
        "profiler level": ", ".join(sorted({setup.level for setup in setups} - {""})),
        "operator recording": "on" if has_operators.any() else "off",
        "stack recording": recorded(has_role(profile.recording.events, Role.SOURCE_FRAME).any()),
        "shape recording": recorded((has_operators & ~labels.among(profile.recording.events["shapes"], "")).any()),
        "step marks": "on" if (profile.recording.events["op_type"] == STEP_MARK).any() else "off",
    }


def biases(runs: Sequence[ComparedRun]) -> Iterator[str]:
    base, candidate = (_recording_conditions(run.profile) for run in runs)
    effects = {
        "platform": "kernels are lined up by the operator that they implement",
        "device": "times reflect the hardware as well as the code",
        "world size": "communication, and often the work per rank, differs with it",
        "step marks": "a run without them counts from its first to its last device work",
    }
    for condition in base:
        is_implied = condition == "platform" and base["device"] and candidate["device"]
        if base[condition] != candidate[condition] and base[condition] and candidate[condition] and not is_implied:
            effect = effects.get(condition, "recording more slows the host, which shows as idle time")
            yield f"The runs differ in {condition} ({base[condition]} against {candidate[condition]}): {effect}."
    if base["step marks"] == candidate["step marks"] == "off":
        yield (
            "Neither run has step marks, so no whole steps were found: each recording counts as one, and they may "
            "hold different amounts of work. Compare the means of single calls, or name a range with step_marks."
        )


def losses(which: str, given: Profile, compared: Profile) -> Iterator[str]:
    if cut := cut_short_steps(given):
        outcome = "may lack work, which then counts as idle" if cut_short_steps(compared) else "is left out"
        yield f"The {which}'s file was cut short, so its step {brief_list(cut)} {outcome}."
    yield from (f"In the {which}, {problem}." for problem in given.problems[:3])
    if len(given.problems) > 3:
        yield f"The {which} has {len(given.problems) - 3} more problems; see its .problems."
    if given.assumptions:
        yield f"The {which} is predicted, not recorded."


def outliers(table: pd.DataFrame) -> Iterator[str]:
    for which in RUNS:
        if len(rows := table[table["run"] == which]):
            listed = [
                f"{s} ({reason}, {format_time(t)})" for s, reason, t in rows[["step", "reason", "step_ns"]].values
            ]
            steps = f"{plural(len(rows), 'Step')} {first_few(listed, 4)}"
            typical = format_time(rows["typical_ns"].iloc[0])
            yield f"{steps} of the {which} {plural(len(rows), 'is', 'are')} far from its typical {typical}."
