"""How the peak of memory differs between two runs."""

import pandas as pd

from profwidgets.analysis.memory.of_profile import has_memory, memory_of
from profwidgets.analysis.memory.result import difference, holder
from profwidgets.model.allocations import BEFORE
from profwidgets.model.profile import Profile
from profwidgets.model.units import format_bytes, format_share

_NOTABLE_SHARE = 0.02  # of the peak; the allocator's rounding moves it by less
_LINE = r":\d+$"
_NOTHING = pd.DataFrame({"where": "", "bytes": 0, "operator": ""}, index=pd.RangeIndex(0))


def peak_difference(base: Profile, candidate: Profile) -> pd.DataFrame:
    """Places are matched without their lines, which an edit elsewhere in the file shifts."""
    if not (has_memory(base) and has_memory(candidate)):
        return difference(_NOTHING, _NOTHING)
    sides = [memory_of(profile).at_peak for profile in (base, candidate)]
    names = pd.concat(sides[::-1])["where"]
    newest = names.groupby(names.str.replace(_LINE, "", regex=True).to_numpy()).first()
    return difference(
        *(side.assign(where=side["where"].str.replace(_LINE, "", regex=True).map(newest)) for side in sides)
    )


def describe_peaks(table: pd.DataFrame) -> str:
    """Say how the peak moved and what holds the difference; the empty text if it hardly did."""
    before, after = (int(table[column].sum()) for column in ("base_bytes", "candidate_bytes"))
    if not before or abs(after - before) < _NOTABLE_SHARE * before:
        return ""
    largest = table[table["delta_bytes"] * (after - before) > 0].iloc[0]
    subject = "what was allocated before the recording" if largest["where"] == BEFORE else holder(largest)
    return (
        f"The peak of memory goes from {format_bytes(before)} to {format_bytes(after)} "
        f"({format_share(after / before - 1, signed=True)}), with {format_bytes(largest['delta_bytes'], signed=True)} "
        f"from {subject}."
    )
