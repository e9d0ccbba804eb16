"""One event, found again on every rank."""

from difflib import get_close_matches

import numpy as np
import pandas as pd

from profwidgets.analysis.ranks.matching import match_collectives
from profwidgets.model import labels, schema
from profwidgets.model.arrays import Ints
from profwidgets.model.errors import ProfileError
from profwidgets.model.profile import Profile

_LIKELIEST_KINDS = ("collective", "kernel", "copy", *schema.KINDS)


def named_anchors(profile: Profile, name: str, occurrence: int, base_rank: int | None) -> pd.DataFrame:
    """Return each rank's event that is the `occurrence`-th of that name, counted from the end if negative."""
    events = _named(profile, name)
    kinds = set(events["kind"].unique())
    events = events[events["kind"] == next(kind for kind in _LIKELIEST_KINDS if kind in kinds)]
    found = _each_ranks(events, occurrence)
    if found.empty:
        most = events.groupby("rank").size().max()
        raise ProfileError(f"{name!r} occurs at most {most} times on a rank. Choose an occurrence below {most}.")
    guide = found[found["rank"] == base_rank] if base_rank in found["rank"].to_numpy() else found
    return _same_call(profile, found, int(guide.index[0]))


def picked_anchors(profile: Profile, event: pd.Series) -> pd.DataFrame:
    """Return each rank's event that has the name of `event` and its turn in the same step."""
    if missing := {"name", "rank", "step", "kind", "start_ns"} - set(event.index):
        raise ProfileError(f"The anchor has no {', '.join(sorted(missing))}. Pass a name or a row of `profile.events`.")
    events = _named(profile, event["name"])
    events = events[(events["kind"] == event["kind"]) & (events["step"] == event["step"])]
    own = events[events["rank"] == event["rank"]]
    turns = np.flatnonzero(schema.starts(own) == event["start_ns"])
    if not len(turns):
        raise ProfileError("The anchor is no event of this profile. Pick it in this profile, or pass its name.")
    return _same_call(profile, _each_ranks(events, int(turns[0])), int(own.index[turns[0]]))


def _named(profile: Profile, name: str) -> pd.DataFrame:
    """Return the selected events of that name by start, with their rows of `recording` as the index."""
    rows: Ints = np.flatnonzero(labels.among(profile.recording["name"], name))
    rows = rows if profile.selected is None else np.intersect1d(rows, profile.selected)
    if not len(rows):
        names = labels.split(profile.recording["name"])[1]
        close = [known for known in names if name in known and name != known][:3] or get_close_matches(name, names)
        hint = f"Did you mean {' or '.join(map(repr, close))}?" if close else "Take one from `profile.events`."
        raise ProfileError(f"No rank has an event named {name!r}. {hint}")
    return profile.recording.iloc[rows].sort_values("start_ns", kind="stable")


def _each_ranks(events: pd.DataFrame, turn: int) -> pd.DataFrame:
    return events.groupby("rank").nth(turn).sort_values("rank")


def _same_call(profile: Profile, by_turn: pd.DataFrame, row: int) -> pd.DataFrame:
    """Counting goes wrong where recordings start at different calls, so within a group the matching decides."""
    if profile.recording["kind"].iloc[row] != "collective":
        return by_turn
    calls = match_collectives(profile)
    call, circle = calls.loc[calls["row"] == row, ["call", "circle"]].iloc[0]
    outsiders = by_turn[~by_turn["rank"].isin(calls["rank"][calls["circle"] == circle])]
    return profile.recording.iloc[np.union1d(calls["row"][calls["call"] == call], outsiders.index)]
