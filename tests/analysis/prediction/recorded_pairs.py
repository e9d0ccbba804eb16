"""The before-and-after recordings of `scripts/record_pairs.py`, and how well each is predicted."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import profwidgets as pw

PAIRS = Path(__file__).parent / "pairs"
UNDISTURBED = 0.25
"""Other tenants of a machine only ever lengthen a step, so steps are compared at their lower quartile."""


def typical_step_ms(profile, quantile):
    return pw.breakdown(profile).groupby("step")["step_ns"].mean().quantile(quantile) / 1e6


def subtracted_ms(profile, quantile, factor, name=None, op_type=None, kind=None, ranks=None, **_):
    """The time that the change takes out of the events that it touches, in a typical step of a rank that has any."""
    events = profile.events
    chosen = events["step"] >= 0
    chosen &= events["name"].str.contains(name) if name else True
    chosen &= events["op_type"] == op_type if op_type else True
    chosen &= profile.is_kind(kind) if kind else True
    chosen &= events["rank"].isin(ranks) if ranks else True
    return (1 - factor) * events[chosen].groupby(["rank", "step"])["duration_ns"].sum().quantile(quantile) / 1e6


def evaluate(folder, quantile):
    design = json.loads((folder / "change.json").read_text())
    before, after = (pw.load(folder / side, cache=False) for side in ("before", "after"))
    arguments = dict(design["change"])
    change = getattr(pw, arguments.pop("change"))(**arguments)
    turns = np.split(after.steps, np.flatnonzero(np.diff(after.steps) > 1) + 1)
    halves = [typical_step_ms(after.select(steps=np.concatenate(turns[first::2])), quantile) for first in (0, 1)]
    return {
        "pair": folder.name,
        "story": design["story"],
        "change": repr(change),
        "before_ms": typical_step_ms(before, quantile),
        "after_ms": typical_step_ms(after, quantile),
        "noise": abs(halves[0] / halves[1] - 1),
        "predicted_ms": typical_step_ms(pw.what_if(before, change), quantile),
        "subtracted_ms": typical_step_ms(before, quantile) - subtracted_ms(before, quantile, **design["subtracted"]),
    }


def accuracy(quantile=UNDISTURBED):
    """Return a row per pair; `error` and `subtraction_error` are signed shares of the step after the change.

    `noise` is how far the odd turns of the recording after the change are from its even ones.
    """
    table = pd.DataFrame(evaluate(pair, quantile) for pair in sorted(PAIRS.iterdir()))
    return table.assign(
        error=table["predicted_ms"] / table["after_ms"] - 1,
        subtraction_error=table["subtracted_ms"] / table["after_ms"] - 1,
    )
