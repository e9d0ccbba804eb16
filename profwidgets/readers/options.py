"""What the user says about how to read a run."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

from profwidgets.model.errors import ProfileError
from profwidgets.model.repeats import AUTO
from profwidgets.readers.captures import CapturedGraph

Pattern: TypeAlias = str | re.Pattern[str]
Kinds: TypeAlias = Mapping[str, str] | Mapping[re.Pattern[str], str]

DEVICE_KINDS = ("kernel", "collective", "copy", "other")


@dataclass(frozen=True)
class Options:
    """`in_device_run` says that other ranks of the run have device work, so that a rank with none is idle.

    `captured` are the graphs of the run's other files.
    """

    ranks: frozenset[int] | None = None
    step_marks: re.Pattern[str] | None = None
    kinds: tuple[tuple[re.Pattern[str], str], ...] = ()
    cache: bool = True
    in_device_run: bool = False
    captured: tuple[CapturedGraph, ...] = ()
    finds_repeats: bool = False

    @classmethod
    def of(
        cls, ranks: int | Iterable[int] | None, step_marks: Pattern | None, kinds: Kinds | None, *, cache: bool
    ) -> "Options":
        marks = None if step_marks is None or step_marks == AUTO else _compiled(step_marks, "step_marks=")
        return cls(
            _rank_set(ranks),
            marks,
            _kind_patterns({} if kinds is None else kinds),
            cache,
            finds_repeats=step_marks == AUTO,
        )

    def code(self) -> str:
        """Return the arguments that give these options, each after a comma."""
        given = {
            "ranks": self.ranks and sorted(map(int, self.ranks)),
            "step_marks": AUTO if self.finds_repeats else self.step_marks and _source(self.step_marks),
            "kinds": {_source(pattern): kind for pattern, kind in self.kinds},
        }
        return "".join(f", {name}={value!r}" for name, value in given.items() if value)


def _source(pattern: re.Pattern[str]) -> str:
    return f"(?i){pattern.pattern}" if pattern.flags & ~re.compile(pattern.pattern).flags & re.I else pattern.pattern


def _compiled(pattern: Pattern, argument: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ProfileError(
            f"{argument}{pattern!r} is no regular expression ({error}). Escape it with re.escape."
        ) from None


def _kind_patterns(kinds: Kinds) -> tuple[tuple[re.Pattern[str], str], ...]:
    if not isinstance(kinds, Mapping):
        raise TypeError(f"kinds={kinds!r} is no dict. Write it as in {{'^my_dispatch': 'collective'}}.")
    for kind in kinds.values():
        if kind not in DEVICE_KINDS:
            raise ProfileError(
                f"A device event cannot be of the kind {kind!r}. Choose from: {', '.join(DEVICE_KINDS)}."
            )
    return tuple((_compiled(pattern, "In kinds, "), kind) for pattern, kind in kinds.items())


def _rank_set(ranks: int | Iterable[int] | None) -> frozenset[int] | None:
    if ranks is None:
        return None
    if not (wanted := frozenset(ranks if isinstance(ranks, Iterable) else [ranks])):
        raise ProfileError("`ranks` is empty. Name at least one rank, or leave it out to read all.")
    if not all(isinstance(rank, Integral) for rank in wanted):
        raise TypeError(f"ranks={ranks!r} is no number or list of numbers.")
    return wanted
