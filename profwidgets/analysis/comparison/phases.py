"""Comparing like steps with like. What is left of the change in the mean step is the mix."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from profwidgets.analysis.comparison.changes.table import REST, ordered_table
from profwidgets.analysis.comparison.step_tables import estimates, paired_estimates
from profwidgets.analysis.comparison.timing import RUNS
from profwidgets.analysis.comparison.verdict import SMALLEST_EFFECT, Difference
from profwidgets.analysis.launches import samples_of
from profwidgets.analysis.like_steps import likeness
from profwidgets.model.arrays import Floats
from profwidgets.model.profile import Profile

MIX = "mix"
CHANGED = ("slower", "faster")

_COLUMNS = ["phase", "base_share", "candidate_share", "base_ns", "candidate_ns", "delta_ns", "verdict"]
_MORE_COLUMNS = ["delta_low_ns", "delta_high_ns", "delta_share", "base_tokens", "candidate_tokens"]


@dataclass(frozen=True)
class LikeSteps:
    """The steps of one phase that have their like in the other run.

    Attributes:
        samples: Each run's step times, less what the base owes to its batch sizes; a value per step or launch.
        share: The share of the candidate's steps that these are.
    """

    phase: str
    runs: list[Profile]
    samples: list[Floats]
    share: float

    def difference(self, *, is_replay: bool) -> Difference:
        samples = [own[np.newaxis] for own in self.samples]
        return Difference.of(*(paired_estimates(samples) if is_replay else estimates(samples, self.runs)))


def are_of_several_kinds(runs: Sequence[Profile]) -> bool:
    """Whether both runs have phases, and not all of their steps are alike."""
    return all(run.phases for run in runs) and len(np.unique(np.concatenate(likeness(runs)))) > 1


def like_steps(runs: Sequence[Profile]) -> Iterator[LikeSteps]:
    base, candidate = tables = [_steps(run).assign(like=like) for run, like in zip(runs, likeness(runs), strict=True)]
    usual = base.groupby("like")["time"].mean()
    for phase, own in candidate[candidate["like"].isin(usual.index) & (candidate["phase"] != "")].groupby("phase"):
        level = own["like"].map(usual).mean()
        both = [table[table["like"].isin(own["like"])] for table in tables]
        adjusted = [
            (table["time"] - table["like"].map(usual) + level).groupby(table["sample"]).mean() for table in both
        ]
        yield LikeSteps(
            str(phase),
            [
                replace(run, only_steps=tuple(sorted(set(table["step"].tolist()))))
                for run, table in zip(runs, both, strict=True)
            ],
            [times.to_numpy(dtype=np.float64) for times in adjusted],
            len(own) / len(candidate),
        )


def _steps(run: Profile) -> pd.DataFrame:
    windows = run.windows
    times = (windows["end_ns"] - windows["start_ns"]).to_numpy(dtype=np.float64)
    return run.step_kinds.assign(step=windows["step"].to_numpy(), time=times, sample=samples_of(windows))


def phases_table(runs: Sequence[Profile], *, is_replay: bool) -> pd.DataFrame:
    if not all(run.phases for run in runs):
        return pd.DataFrame(columns=_COLUMNS + _MORE_COLUMNS, dtype=np.float64).astype(
            {"phase": "str", "verdict": "str"}
        )
    columns = {}
    for which, run in zip(RUNS, runs, strict=True):
        by_phase = _steps(run).astype({"tokens": "float64"}).groupby("phase")
        columns[f"{which}_share"] = by_phase.size() / len(run.windows)
        columns[f"{which}_ns"], columns[f"{which}_tokens"] = by_phase["time"].mean(), by_phase["tokens"].mean()
    table = pd.DataFrame(columns).fillna({f"{which}_share": 0 for which in RUNS})
    table["verdict"] = np.select(
        [table["base_share"] == 0, table["candidate_share"] == 0], ["added", "removed"], "unsure"
    )
    table = table.rename_axis("phase").reindex(columns=_COLUMNS[1:] + _MORE_COLUMNS)
    for like in like_steps(runs):
        found = like.difference(is_replay=is_replay)
        delta, margin = found.delta[0], found.margin[0]
        table.loc[like.phase, "verdict"] = str(found.verdicts(jointly=False)[0])
        figures = [delta, delta - margin, delta + margin, delta / max(found.base[0], 1)]
        table.loc[like.phase, ["delta_ns", "delta_low_ns", "delta_high_ns", "delta_share"]] = figures
    return table.reset_index().astype({"phase": "str", "verdict": "str"})


def moved_phases(phases: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that changed beyond noise, or notably where a single step leaves the noise unknown."""
    is_unjudged = phases["delta_low_ns"].isna() & (phases["delta_share"].abs() >= SMALLEST_EFFECT)
    return phases[phases["verdict"].isin(CHANGED) | is_unjudged]


def changes_by_phase(
    runs: Sequence[Profile],
    phases: pd.DataFrame,
    step_delta_ns: float,
    changes_between: Callable[[Sequence[Profile]], pd.DataFrame],
) -> pd.DataFrame:
    """Return the changes within each phase that moved, weighed by its share of the steps, and the mix."""
    rows, within, of_phase = [], 0.0, phases.set_index("phase").to_dict("index")
    moved = moved_phases(phases)["phase"].tolist()
    for like in like_steps(runs):
        within += like.share * of_phase[like.phase]["delta_ns"]
        if like.phase in moved:
            rows += [
                (what, where, f"In steps of {like.phase}: {text}", like.share * delta, source)
                for what, where, text, delta, source in changes_between(like.runs).itertuples(index=False)
                if what != REST
            ]
    if abs(step_delta_ns - within) >= 1:  # less is the rounding of means
        rows.append((MIX, "", _mix_text(phases), step_delta_ns - within, ""))
    return ordered_table(rows, step_delta_ns)


def _mix_text(phases: pd.DataFrame) -> str:
    moved = (phases["candidate_share"] - phases["base_share"]) * phases["candidate_ns"].fillna(phases["base_ns"])
    grown = phases["candidate_share"] * (phases["candidate_ns"] - phases["base_ns"] - phases["delta_ns"].fillna(0))
    if grown.abs().max() > moved.abs().max():
        row = phases.iloc[int(np.nanargmax(grown.abs()))]
        sizes = f"{row['candidate_tokens']:,.0f} tokens on average, not {row['base_tokens']:,.0f}"
        return f"The runs have other batch sizes: a step of {row['phase']} has {sizes}."
    row = phases.iloc[int(np.nanargmax(moved.abs()))]
    shares = f"{row['candidate_share']:.0%} of the candidate's steps, and {row['base_share']:.0%} of the base's"
    return f"The runs have another mix of steps: those of the kind “{row['phase']}” are {shares}."
