"""Names that PyTorch gives its own ranges, whichever profiler records them."""

import re

from profwidgets.model.names import BACKEND_RANGE
from profwidgets.model.schema import STEP_MARK

MARK = re.compile(r"ProfilerStep#([0-9]+)")


def mark_type(name: str) -> str:
    """Return the `op_type` of a step mark, and the empty text for any other name."""
    return STEP_MARK if MARK.fullmatch(name) else ""


def is_range(name: str) -> bool:
    """Tell the ranges that old and Ascend files record as operators."""
    return bool(BACKEND_RANGE.match(name)) or name.startswith(("ProfilerStep#", "Optimizer.", "enumerate(DataLoader)"))
