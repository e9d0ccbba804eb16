"""Work that one run launches call by call, and the other replays from a graph or has compiled."""

from collections import Counter
from collections.abc import Callable

from profwidgets.analysis.comparison.changes import words
from profwidgets.analysis.comparison.changes.change import Change, narrowest, size_of
from profwidgets.analysis.comparison.changes.line_up import LineUp, Pair
from profwidgets.analysis.comparison.changes.sides import Call, Part, Side
from profwidgets.meaning.families import OTHER

_MOST_LEFT = 0.5  # if the other run has more of such work, it is not the way of running that changed


def changes_of_capture(line_up: LineUp, pairs: list[Pair]) -> tuple[list[Change], list[Pair]]:
    """Return such changes among the `pairs` that have one side only, and the pairs that are left."""
    changes = []
    for side, deed in ((line_up.candidate, "now runs"), (line_up.base, "no longer runs")):
        captured, ways = [], []
        for way, manner in (("compiled", "compiled"), ("replayed", "as a replayed graph")):
            own = [pair for pair in pairs if pair.call.side is side and getattr(pair.call, way)]
            if own and _share(line_up.other(side), way) <= _MOST_LEFT * _share(side, way):
                captured += own
                ways.append(manner)
        if not captured:
            continue
        where = tuple(stop for stop in narrowest(captured) if stop.name in side.shared)
        key = tuple(stop.name for stop in where)
        near = [pair for pair in pairs if pair.call.key[: len(key)] == key and not pair.call.loads]
        plain = [pair for pair in near if pair.call.side is not side and pair.call.kind != "collective"]
        glue = [pair for pair in near if pair.call.side is side and pair.call.is_own_code]
        taken = dict.fromkeys([*captured, *plain, *glue])
        who = words.subject(where) if _is_whole(line_up, key, taken) else f"part of {words.subject(where)}"
        statement = f"{who} {deed} {' and '.join(ways)}; {_matching(list(taken))}"
        changes.append(Change("replaced", where, statement, list(taken)))
        pairs = [pair for pair in pairs if pair not in taken]
    return changes, pairs


def _share(side: Side, way: str) -> float:
    """Return how much of a run's work is done in this `way`."""
    times = [(call.device_ns if side.evidence.device else call.time_ns, getattr(call, way)) for call in side.calls]
    return sum(time for time, is_so in times if is_so) / (sum(time for time, _ in times) or 1)


def _is_whole(line_up: LineUp, key: tuple[str, ...], taken: dict[Pair, None]) -> bool:
    within = [pair for pair in line_up.pairs if pair.call.key[: len(key)] == key and not pair.call.is_own_code]
    return size_of(pair for pair in within if pair not in taken) <= size_of(taken) / 10


def _kernels(pairs: list[Pair], pick: Callable[[Pair], Call | None]) -> list[tuple[Part, float]]:
    found = ((pick(pair), pair.calls) for pair in pairs)
    return [(part, calls) for call, calls in found if call for part in call.parts if part.is_kernel and part.family]


def _matching(pairs: list[Pair]) -> str:
    """Say how much of the kernels' time lines up by name, how much by family, and how much not at all."""
    sides = [_kernels(pairs, lambda pair: pair.base), _kernels(pairs, lambda pair: pair.candidate)]
    if not all(sides):
        return "its calls could not be matched one by one"
    counts = [Counter[str](), Counter[str]()]
    for own, kernels in zip(counts, sides, strict=True):
        for part, calls in kernels:
            own[part.name] += calls  # type: ignore[assignment]
    if all(abs(counts[0][name] - counts[1][name]) < 1e-6 for name in counts[0] | counts[1]):
        return "it launches the same kernels, as often"
    families = [
        {part.family for part, _ in own if part.name not in other}
        for own, other in zip(sides, counts[::-1], strict=True)
    ]
    shared = (families[0] & families[1]) - {OTHER, ""}
    times = {"kernel": 0.0, "family": 0.0, "none": 0.0}
    for kernels, other in zip(sides, counts[::-1], strict=True):
        for part, calls in kernels:
            times["kernel" if part.name in other else "family" if part.family in shared else "none"] += (
                part.time_ns * calls
            )
    by_kernel, by_family, unmatched = (f"{time / (sum(times.values()) or 1):.0%}" for time in times.values())
    return (
        f"of its kernels' time, {by_kernel} matches by kernel, {by_family} by family only, and {unmatched} not at all"
    )
