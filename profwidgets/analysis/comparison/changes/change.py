"""Pairs of calls that differ for one reason, and the narrowest place that holds them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from profwidgets.analysis.comparison.changes.line_up import Pair
from profwidgets.analysis.comparison.changes.sides import Call

_HELD_SHARE = 0.85  # a place holds a change even if a few effects, such as a cast on the way out, lie elsewhere

Key = TypeVar("Key", bound=Hashable)


class Stop(NamedTuple):
    """A place on the way to a change. `number` counts from 1, and is 0 unless one of several modules is meant."""

    name: str
    number: int
    source: str

    @property
    def label(self) -> str:
        return f"{self.name} #{self.number}" if self.number else self.name


Where = tuple[Stop, ...]


@dataclass(eq=False)
class Change:
    """Attributes:
    statement: One sentence without its full stop.
    effects: Pairs that differ because of this change, and say nothing of its place.
    spill_ns: What it adds to calls that are the same in both runs.
    factor: By which it multiplies a count or a size, where it does.
    is_own_code: Whether it is time that a place spends outside its calls.
    """

    what: str
    where: Where
    statement: str
    pairs: list[Pair]
    effects: list[Pair] = field(default_factory=list)
    spill_ns: float = 0.0
    factor: float = 0.0
    is_own_code: bool = False

    @property
    def delta_ns(self) -> float:
        return sum(pair.delta_ns for pair in (*self.pairs, *self.effects)) + self.spill_ns

    def absorb(self, other: "Change") -> None:
        self.effects += [*other.pairs, *other.effects]
        self.spill_ns += other.spill_ns


def grouped(pairs: Iterable[Pair], key: Callable[[Pair], Key]) -> dict[Key, list[Pair]]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[key(pair)].append(pair)
    return groups


def size_of(pairs: Iterable[Pair]) -> float:
    return sum(pair.size_ns for pair in pairs)


def heaviest_first(pairs: Iterable[Pair], key: Callable[[Pair], Key]) -> list[Key]:
    sizes = {name: size_of(own) for name, own in grouped(pairs, key).items()}
    return sorted(sizes, key=lambda name: -sizes[name])


def narrowest(
    pairs: list[Pair], deepest: int | None = None, *, by_change: bool = False, share: float = _HELD_SHARE
) -> Where:
    """Return the innermost place that holds nearly all of the time of `pairs`, or of its change."""
    # The work on parameters is where the optimizer is, and not where the parameters are.
    located = [pair for pair in pairs if not pair.call.updates] or pairs
    weighed = [(pair.call, 1 + (abs(pair.delta_ns) if by_change else pair.size_ns)) for pair in located]
    needed, found = share * sum(weight for _, weight in weighed), list[Stop]()
    while deepest is None or len(found) < deepest:
        depth = len(found)
        weighed = [(call, weight) for call, weight in weighed if len(call.trail) > depth]
        name = _holder([(call.names[depth], weight) for call, weight in weighed], needed)
        if name is None:
            break
        weighed = [(call, weight) for call, weight in weighed if call.names[depth] == name]
        number = _holder([(call.trail[depth].number, weight) for call, weight in weighed], needed)
        call = max(weighed, key=lambda entry: entry[1])[0]
        is_one_of_many = number is not None and _has_siblings(call, depth)
        found.append(Stop(name, (number or 0) + 1 if is_one_of_many else 0, call.trail[depth].source))
    return tuple(found)


def _has_siblings(call: Call, depth: int) -> bool:
    return call.side.siblings[call.trail[depth].above, call.names[depth]] > 1


def _holder(weighed: list[tuple[Key, float]], needed: float) -> Key | None:
    sums: dict[Key, float] = defaultdict(float)
    for key, weight in weighed:
        sums[key] += weight
    return next((key for key, weight in sums.items() if weight >= needed), None)
