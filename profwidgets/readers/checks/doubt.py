"""What a check finds."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class Doubt:
    """The first three become a problem, unless `what` is empty. `steps` get the `flaw`."""

    what: str
    count: int = 1
    where: str = ""
    flaw: str = ""
    steps: Collection[int] = ()
