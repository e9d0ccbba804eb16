"""What a profiler's own tables say of the ranks whose events are missing."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from profwidgets.model.recording import Recording, Setup


@dataclass(frozen=True, eq=False)
class Summaries:
    """These ranks are no part of a profile. They count only where ranks are set against each other.

    Attributes:
        setups: Of the ranks that have no events.
        steps: `rank`, `step`, `span_ns`, `compute_ns`, `communication_ns` and `blocked_ns` (communication only). It
            has the ranks with events too, so that all are measured alike.
        calls: The collectives of those of the ranks whose tables list them.
    """

    setups: Mapping[int, Setup]
    steps: pd.DataFrame
    calls: Recording | None
