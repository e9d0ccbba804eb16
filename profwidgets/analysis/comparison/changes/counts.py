"""Calls that one run makes and the other does not, or not as often."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from profwidgets.analysis.comparison.changes import words
from profwidgets.analysis.comparison.changes.change import Change, Where, grouped, heaviest_first, narrowest, size_of
from profwidgets.analysis.comparison.changes.line_up import LineUp, Pair, new_depths
from profwidgets.analysis.comparison.changes.sides import Call, Names
from profwidgets.analysis.ledger import BACKWARD, FORWARD, RECOMPUTED
from profwidgets.analysis.places import LIBRARY, MODULE

_CALL = "call"
_SAME_COUNT = 0.01  # means of counts differ by less only through rounding or a stray call
_REPLACED_SHARE = 0.01  # what is gone did not give way to something a hundred times its size


class _Element(NamedTuple):
    """The outermost thing around a call that the runs do not have equally often: a place, or the call itself.

    It lies `depth` places down, in the place with the key `anchor`.
    """

    anchor: Names
    depth: int
    kind: str
    name: str
    before: float
    after: float

    @property
    def is_repeat(self) -> bool:
        return bool(self.before and self.after)


def changes_of_count(line_up: LineUp, pairs: list[Pair]) -> list[Change]:
    """Gather the `pairs` that have one side only. What is left out is too scattered to name."""
    totals = [Counter[tuple[Names, str, str]]() for _ in range(2)]
    for own, side in zip(totals, (line_up.base, line_up.candidate), strict=True):
        for call in side.calls:
            own[call.key, call.name, call.stage] += call.calls  # type: ignore[assignment]
    in_forward = {(pair.call.side, pair.call.key, pair.call.name) for pair in pairs if pair.call.stage == FORWARD}
    elements: dict[Pair, _Element] = {}
    again, gradients = [], []
    for pair in pairs:
        call = pair.call
        follows = (call.side, call.key, call.name) in in_forward
        if element := _place_that_differs(line_up, call):
            elements[pair] = element
        elif call.stage == RECOMPUTED and not follows:
            again.append(pair)
        elif call.stage == BACKWARD and not (follows or call.updates or call.kind != "operator"):
            gradients.append(pair)
        elif not call.is_own_code:
            stage = FORWARD if follows else call.stage
            before, after = (own[call.key, call.name, stage] for own in totals)
            elements[pair] = _Element(call.key, len(call.trail), _CALL, call.name, before, after)
    changes = [*_recomputation(again), *_gradients(gradients)]
    # The work on parameters is kept apart, since it may turn out to follow from another change.
    for own_pairs in grouped(elements, lambda pair: (elements[pair].anchor, _is_upkeep(pair, elements[pair]))).values():
        changes += _at_one_place(line_up, own_pairs, elements)
    return changes


def _is_upkeep(pair: Pair, element: _Element) -> bool:
    return pair.call.updates and (element.kind == _CALL or element.is_repeat)


def _place_that_differs(line_up: LineUp, call: Call) -> _Element | None:
    side = call.side
    new = set(new_depths(call, line_up.other(side)))
    for depth, place in enumerate(call.trail):
        path = call.names[: depth + 1]
        if depth in new:
            if path in line_up.carried[side]:
                continue
            counts = (0.0, 1.0) if side is line_up.candidate else (1.0, 0.0)
            return _Element(side.key_of(path[:-1]), depth, place.kind, place.name, *counts)
        before, after = (one.visits[side.key_of(path)] for one in (line_up.base, line_up.candidate))
        if abs(after - before) > _SAME_COUNT * before and (after > before) == (side is line_up.candidate):
            return _Element(side.key_of(path[:-1]), depth, place.kind, place.name, before, after)
    return None


def _recomputation(pairs: list[Pair]) -> Iterator[Change]:
    for is_new, own in grouped(pairs, lambda pair: pair.candidate is not None).items():
        where = narrowest(own)
        who = words.subject(where) if where else f"forward work ({words.call_names(own)})"
        deed = "is now" if is_new else "is no longer"
        yield Change("repeated", where, f"{who} {deed} computed again in the backward pass", own)


def _gradients(pairs: list[Pair]) -> Iterator[Change]:
    for is_new, own in grouped(pairs, lambda pair: pair.candidate is not None).items():
        where = narrowest(own)
        calls = f"{'more' if is_new else 'fewer'} calls of {words.call_names(own)}"
        statement = f"the backward pass computes gradients for {calls}{words.within(where)}"
        yield Change("added" if is_new else "removed", where, statement, own)


def _at_one_place(line_up: LineUp, pairs: list[Pair], elements: dict[Pair, _Element]) -> Iterator[Change]:
    def place(own: list[Pair]) -> Where:
        return narrowest(own, min(elements[pair].depth for pair in own))

    def names(own: list[Pair]) -> str:
        return words.names(own, lambda pair: elements[pair].name)

    kinds = grouped(pairs, lambda pair: (elements[pair].is_repeat, pair.candidate is not None))
    more, fewer, new, gone = (kinds[is_repeat, side] for is_repeat in (True, False) for side in (True, False))
    sizes = sorted([size_of(new), size_of(gone)])
    if new and gone and sizes[0] >= _REPLACED_SHARE * sizes[1]:
        # Calls that were there before and are now more or fewer are a part of the same rewrite.
        others = [pair for pair in (*more, *fewer) if elements[pair].kind == _CALL]
        where = place(new)
        statement = f"{words.subject(where)} runs {names(new)}, not {names(gone)}"
        if all(pair.call.loads for pair in new + gone):
            wait = "longer" if size_of(new) > size_of(gone) else "less"
            yield Change("waiting", where, f"{statement}, and waits {wait} for data", new + gone + others)
        else:
            yield Change("replaced", where, statement, new + gone + others)
        more, fewer = ([pair for pair in own if elements[pair].kind != _CALL] for own in (more, fewer))
        new, gone = [], []
    for what, deed, own, repeats in (("added", "now runs", new, more), ("removed", "no longer runs", gone, fewer)):
        # A module or a function is a change of its own; loose operators are one together.
        groups = grouped(own, lambda pair: "" if elements[pair].kind == _CALL else elements[pair].name)
        if "" in groups and size_of(groups[""]) >= size_of(repeats):
            groups[""] += [pair for pair in repeats if elements[pair].kind == _CALL]
            repeats[:] = [pair for pair in repeats if elements[pair].kind != _CALL]
        for name, group in groups.items():
            fresh = [pair for pair in group if not elements[pair].is_repeat]
            where = place(group)
            statement = f"{words.subject(where)} {deed} {names(fresh)}{_manner(fresh)}"
            if name and elements[group[0]].kind != LIBRARY:
                where = narrowest(group, len(where) + 1)
            yield Change("waiting" if _waits(fresh) else what, where, statement, group)
    for repeats in (more, fewer):
        for own in _by_factor(repeats, elements):
            yield _repetition(line_up, place(own), own, elements)


def _waits(pairs: list[Pair]) -> bool:
    """Whether these are calls that wait for the device, and give it next to nothing to do."""
    waiting = [pair for pair in pairs if pair.call.waits]
    return pairs[0].call.side.evidence.device and size_of(waiting) > size_of(pairs) / 2


def _manner(pairs: list[Pair]) -> str:
    if _waits(pairs):
        return ", which waits for the device"
    return " to load data" if all(pair.call.loads for pair in pairs) else ""


def _by_factor(pairs: list[Pair], elements: dict[Pair, _Element]) -> list[list[Pair]]:
    """Places that repeat by one factor are in one loop. Loose calls go with the largest such loop."""

    def factor(pair: Pair) -> float:
        element = elements[pair]
        return 0.0 if element.kind == _CALL else round(element.after / element.before, 2)

    groups = grouped(pairs, factor)
    loose = groups.pop(0.0, [])
    found = sorted(groups.values(), key=size_of, reverse=True)
    if found and size_of(found[0]) >= size_of(loose):
        found[0] += loose
    elif loose:
        found.append(loose)
    return found


def _repetition(line_up: LineUp, where: Where, pairs: list[Pair], elements: dict[Pair, _Element]) -> Change:
    ordered = heaviest_first(pairs, lambda pair: elements[pair]._replace(depth=0))
    first, who = ordered[0], words.subject(where)
    name = words.quoted(first.name)
    copies = [side.copies[(*first.anchor, first.name)] for side in (line_up.base, line_up.candidate)]
    if first.kind == MODULE and copies[0] != copies[1] and all(copies):
        statement = f"{who} runs {copies[1]} {name}{'' if copies[1] == 1 else 's'}, not {copies[0]}"
    elif abs(first.after - first.before) <= _SAME_COUNT * first.before:
        statement = f"{who} spreads its calls of {name} otherwise over its parts"
    else:
        statement = f"{who} runs {name} {words.times(first.after)} a step, not {words.times(first.before)}"
    if others := [pair for pair in pairs if elements[pair].name != first.name]:
        how = "more" if pairs[0].candidate else "less"
        statement += f"; also {how} often: {words.names(others, lambda pair: elements[pair].name)}"
    what = "waiting" if _waits(pairs) else "repeated"
    return Change(what, where, statement, pairs, factor=first.after / first.before)
