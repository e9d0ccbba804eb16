"""What goes wrong with an input, and how it is told."""

from dataclasses import dataclass


class ProfileError(ValueError):
    """An input cannot be used. The message names the file, the cause and what to do."""


class ProfileWarning(UserWarning):
    """A result rests on an input of which something was left out."""


@dataclass(frozen=True)
class Problem:
    """One kind of thing that was left out of, or repaired in, one file."""

    file: str
    what: str
    count: int = 1
    where: str = ""

    def __str__(self) -> str:
        notes = "; ".join(filter(None, [f"{self.count:,} times" if self.count > 1 else "", self.where]))
        return f"{self.file}: {self.what} ({notes})" if notes else f"{self.file}: {self.what}"
