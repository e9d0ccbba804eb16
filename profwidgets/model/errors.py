"""What goes wrong with an input, and how it is told."""

from dataclasses import dataclass


class ProfileError(ValueError):
    """An input cannot be used. The message names the file, the cause and what to do."""


class ProfileWarning(UserWarning):
    """A result rests on an input of which something was left out, or does not hold."""


@dataclass(frozen=True)
class Problem:
    """One kind of thing that was left out of one file, was repaired in it, or does not hold."""

    file: str
    what: str
    count: int = 1
    where: str = ""

    def __post_init__(self) -> None:
        for name in ("file", "what", "where"):
            object.__setattr__(self, name, writable(getattr(self, name)))

    def __str__(self) -> str:
        notes = "; ".join(filter(None, [f"{self.count:,} times" if self.count > 1 else "", self.where]))
        return f"{self.file}: {self.what} ({notes})" if notes else f"{self.file}: {self.what}"


def writable(text: str) -> str:
    """Return `text` with escapes for the bytes of a file name that is not UTF-8, which no report could hold."""
    return text.encode(errors="backslashreplace").decode()
