"""Pairing the calls of two runs: first those that are alike in all, then those that are alike in less and less."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from profwidgets.analysis.comparison.changes.sides import Call, Names, Side
from profwidgets.analysis.places import MODULE
from profwidgets.model.collector import collector_paused

_NO_CALLS = 1e-9  # calls are means, and what is left of one can be a rounding error
_CARRIED_SHARE = 0.5  # a place of whose work the other run has most is a rename or a wrapper
_MOST_TRIED = 64  # partners tried for a call of other shapes, which keeps the work linear
_NUMBER = re.compile(r"\d+")


@dataclass(frozen=True, eq=False, slots=True)
class Pair:
    """So many `calls` a step of a call of each run; of one run only, if the other has no such call to spare."""

    base: Call | None
    candidate: Call | None
    calls: float

    @property
    def call(self) -> Call:
        """The candidate's, if it has one."""
        call = self.candidate or self.base
        assert call
        return call

    @property
    def both(self) -> tuple[Call, Call]:
        assert self.base
        assert self.candidate
        return self.base, self.candidate

    @property
    def is_matched(self) -> bool:
        return self.base is not None and self.candidate is not None

    def of(self, call: Call | None, measure: str = "time_ns") -> float:
        """Return this pair's part of one side's `measure`."""
        return float(getattr(call, measure) * self.calls / call.calls) if call else 0.0

    @property
    def delta_ns(self) -> float:
        return self.of(self.candidate) - self.of(self.base)

    @property
    def size_ns(self) -> float:
        return max(self.of(self.candidate), self.of(self.base))


@dataclass(frozen=True)
class LineUp:
    """`carried` has for each side the paths that the other lacks, though it does their work."""

    base: Side
    candidate: Side
    pairs: list[Pair]
    carried: dict[Side, set[Names]]

    def other(self, side: Side) -> Side:
        return self.candidate if side is self.base else self.base


def _work(call: Call) -> Hashable:
    return call.stage, call.name, call.replayed


def _inputs(call: Call) -> Hashable:
    return call.stage, call.name, call.replayed, call.shapes, call.dtypes, call.inside


def _exact_place(call: Call) -> Hashable:
    return call.names, call.numbers


def _shared_place(call: Call) -> Hashable:
    return call.key, _anywhere(call)


def _anywhere(call: Call) -> Hashable:
    """A place's own code has nothing but the place's name to be known by."""
    return call.names[-1:] if call.is_own_code else None


_ROUNDS: list[tuple[Callable[[Call], Hashable], Callable[[Call], Hashable]]] = [
    (_exact_place, lambda call: (_inputs(call), call.kernels)),
    (_exact_place, _inputs),
    (lambda call: call.names, _inputs),
    (_shared_place, _inputs),
    (_exact_place, _work),
    (lambda call: call.names, _work),
    (_shared_place, _work),
    (_anywhere, _inputs),
]


@collector_paused()
def line_up(base: Side, candidate: Side) -> LineUp:
    left = {call: call.calls for side in (base, candidate) for call in side.calls}
    pairs: list[Pair] = []
    for place_of, work_of in _ROUNDS:
        groups: dict[Hashable, dict[Side, list[Call]]] = defaultdict(lambda: {base: [], candidate: []})
        for call, calls in left.items():
            if calls > _NO_CALLS:
                groups[place_of(call), work_of(call)][call.side].append(call)
        for group in groups.values():
            pairs += _paired(group[base], group[candidate], left)

    # What a new function has in common with the code that it replaced is chance.
    carried = _carried(base, candidate, pairs)
    kept = []
    for pair in pairs:
        if pair.both[0].names == pair.both[1].names or not any(
            _is_in_new_place(call, other.side, carried) for call, other in (pair.both, pair.both[::-1])
        ):
            kept.append(pair)
        else:
            for call in pair.both:
                left[call] += pair.calls
    lone = [
        Pair(call, None, calls) if call.side is base else Pair(None, call, calls)
        for call, calls in left.items()
        if calls > _NO_CALLS
    ]
    return LineUp(base, candidate, kept + lone, _carried(base, candidate, kept))


def _paired(own: list[Call], others: list[Call], left: dict[Call, float]) -> Iterator[Pair]:
    """Pair calls in their order, each with the one whose shapes are closest."""
    waiting = deque(others)
    for call in own:
        while waiting and left[call] > _NO_CALLS:
            partner = waiting[0]
            if partner.shapes != call.shapes:
                tried = (waiting[place] for place in range(min(len(waiting), _MOST_TRIED)))
                partner = min(tried, key=lambda other: _distance(call.shapes, other.shapes))
            calls = min(left[call], left[partner])
            left[call] -= calls
            left[partner] -= calls
            if left[partner] <= _NO_CALLS:
                waiting.remove(partner)
            yield Pair(call, partner, calls)


@lru_cache(maxsize=1 << 12)
def resized(before: str, after: str) -> tuple[tuple[int, int], ...] | None:
    """Return the sizes that differ between two texts of shapes; None if the tensors or their axes do."""
    if _NUMBER.sub("0", before) != _NUMBER.sub("0", after):
        return None
    sizes = zip(_NUMBER.findall(before), _NUMBER.findall(after), strict=True)
    return tuple((int(old), int(new)) for old, new in sizes if old != new)


def _distance(before: str, after: str) -> tuple[float, int]:
    sizes = resized(before, after)
    return (float("inf"), 0) if sizes is None else (len(set(sizes)), len(sizes))


def new_depths(call: Call, other: Side) -> list[int]:
    """Return the depths of the places around `call` that the `other` run lacks."""
    known = call.key
    while known and known not in other.visits:
        known = known[:-1]
    # The places of `known` are the first that both runs name.
    shared = [depth for depth, name in enumerate(call.names) if name in call.side.shared]
    return sorted(set(range(len(call.names))) - set(shared[: len(known)]))


def _is_in_new_place(call: Call, other: Side, carried: dict[Side, set[Names]]) -> bool:
    return any(call.names[: depth + 1] not in carried[call.side] for depth in new_depths(call, other))


def _carried(base: Side, candidate: Side, pairs: list[Pair]) -> dict[Side, set[Names]]:
    found: dict[Side, set[Names]] = {}
    for side, other in ((base, candidate), (candidate, base)):
        matched: dict[Call, float] = defaultdict(float)
        for pair in pairs:
            matched[pair.both[side is candidate]] += pair.calls
        depths = {names: new_depths(call, other) for names, call in {call.names: call for call in side.calls}.items()}
        times: dict[Names, list[float]] = defaultdict(lambda: [0.0, 0.0])
        found[side] = set()
        for call in side.calls:
            for depth in depths[call.names] if not call.is_own_code else ():
                path = call.names[: depth + 1]
                times[path][0] += call.time_ns
                times[path][1] += call.time_ns * matched[call] / call.calls
                if matched[call] and _wraps_modules(call, depth):
                    found[side].add(path)
        found[side] |= {path for path, (whole, same) in times.items() if same and same >= _CARRIED_SHARE * whole}
    return found


def _wraps_modules(call: Call, depth: int) -> bool:
    """Whether a new function lies around modules that both runs have. It may well run them more often."""
    shared, place = call.side.shared, call.trail[depth]
    holds_modules = any(inner.kind == MODULE and inner.name in shared for inner in call.trail[depth + 1 :])
    return holds_modules and place.kind != MODULE and place.name not in shared
