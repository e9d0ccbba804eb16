"""Calls that both runs make, but on other inputs or with other work within."""

import math
from collections import Counter
from collections.abc import Iterator

from profwidgets.analysis.comparison.changes import words
from profwidgets.analysis.comparison.changes.change import Change, grouped, heaviest_first, narrowest, size_of
from profwidgets.analysis.comparison.changes.line_up import Pair, resized
from profwidgets.analysis.comparison.changes.sides import Call, Part
from profwidgets.analysis.ledger import BACKWARD, FORWARD
from profwidgets.meaning.dtypes import without_namespaces
from profwidgets.meaning.passes import float_types
from profwidgets.model.units import format_bytes

_OTHER_WORK_SHARE = 0.2  # a call is the same work if it differs only in a view or a small copy
_SAME_FACTOR = 0.03  # as a logarithm: 128 to 256 tokens, and 127 to 255 targets
_MOST_FACTORS = 3  # with more, sizes follow the data and no setting
_WHOLE_SHARE = 0.98  # a size or a type that reaches into cheap places too was not set in the dear one
_NOTABLE_SHARE = 0.2  # of a change's time, for a second dimension to be named


def sort_matched(pairs: list[Pair]) -> tuple[list[Change], list[Pair]]:
    """Return the changes among matched pairs, and the pairs that are the same."""
    kinds = {pair: _difference(pair) for pair in pairs}
    # Gradients differ for the reason that their forward call does.
    of_forward = {_site(pair): kind for pair, kind in kinds.items() if kind and pair.call.stage == FORWARD}
    for pair, kind in kinds.items():
        if pair.call.stage == BACKWARD and (kind or pair.both[0].inside != pair.both[1].inside):
            kinds[pair] = of_forward.get(_site(pair), kind)
    groups = grouped(pairs, kinds.__getitem__)
    changes = [
        *_precision(groups["types"]),
        *_sizes(groups["sizes"]),
        *_other_work(groups["operators"], are_kernels=False),
        *_other_work(groups["kernels"], are_kernels=True),
        *_layout(groups["layout"]),
    ]
    return changes, groups[""]


def _site(pair: Pair) -> tuple[object, ...]:
    return pair.call.trail[-1:], pair.call.name, pair.call.shapes, pair.call.dtypes


def _difference(pair: Pair) -> str:
    base, candidate = pair.both
    if base.is_own_code:
        return ""
    if _retyped(pair):
        return "types"
    if base.shapes != candidate.shapes:
        return "sizes"
    if base.inside != candidate.inside and _is_other_work(pair, are_kernels=False):
        return "operators"
    if not base.side.evidence.same_hardware or base.kind != "operator":
        return ""
    if base.argument_text != candidate.argument_text and base.stage == FORWARD:
        strides = [call.argument("strides") for call in pair.both]
        if all(strides) and strides[0] != strides[1]:
            return "layout"
    return "kernels" if base.device_ns and candidate.device_ns and _is_other_work(pair, are_kernels=True) else ""


def _retyped(pair: Pair) -> tuple[str, str] | None:
    """Return the type that gave way and the one that took its place."""
    base, candidate = pair.both
    if base.dtypes != candidate.dtypes:
        before, after = float_types(base.dtypes), float_types(candidate.dtypes)
        if len(before) != len(after) or set(before) == set(after):
            before, after = before[:1], after[:1]
        return next(((old, new) for old, new in zip(before, after, strict=False) if old != new), None)
    if base.inside == candidate.inside or not base.side.evidence.shapes:
        return None
    # Under automatic casting a call gets the same inputs, and converts them itself.
    inner = [{name for part in call.parts for name in float_types(part.dtypes)} for call in pair.both]
    own = [_computed_in(call) for call in pair.both]
    is_cast = all(own) and own[0] != own[1] and (own[0] not in inner[1] or own[1] not in inner[0])
    return (own[0], own[1]) if is_cast else None


def _computed_in(call: Call) -> str:
    """The type of the longest operator within that has several inputs; a cast has one."""
    parts = [part for part in call.parts if len(types := float_types(part.dtypes)) > 1 and len(set(types)) == 1]
    found = float_types(max(parts, key=lambda part: part.time_ns).dtypes if parts else call.dtypes)
    return found[0] if found else ""


def _own_parts(pair: Pair, *, are_kernels: bool) -> list[list[Part]]:
    """Return for each side the parts of which the other has none, or fewer; the longest first."""
    parts = [[part for part in call.parts if part.is_kernel == are_kernels] for call in pair.both]
    counts = [Counter(part.name for part in own) for own in parts]
    return [
        sorted((part for part in own if mine[part.name] > other[part.name]), key=lambda part: -part.time_ns)
        for own, mine, other in zip(parts, counts, counts[::-1], strict=True)
    ]


def _is_other_work(pair: Pair, *, are_kernels: bool) -> bool:
    for call, parts in zip(pair.both, _own_parts(pair, are_kernels=are_kernels), strict=True):
        whole = max((part.time_ns for part in call.parts), default=0)
        if parts and parts[0].time_ns >= _OTHER_WORK_SHARE * whole > 0:
            return True
    return False


def _precision(pairs: list[Pair]) -> Iterator[Change]:
    if not pairs:
        return
    known = [pair for pair in pairs if _retyped(pair)] or pairs
    old, new = heaviest_first(known, lambda pair: _retyped(pair) or ("", ""))[0]
    where = narrowest(pairs, share=_WHOLE_SHARE)
    statement = f"{words.subject(where)} computes in {new}, not {old}"
    others = [pair for pair in pairs if resized(pair.both[0].shapes, pair.both[1].shapes)]
    if size_of(others) >= _NOTABLE_SHARE * size_of(pairs):
        statement += f", and {_dimensions(others, _factors(others))}"
    yield Change("precision", where, statement, pairs)


def _steps(pair: Pair) -> set[tuple[int, int]]:
    return {(old, new) for old, new in resized(pair.both[0].shapes, pair.both[1].shapes) or () if old and new}


def _factors(pairs: list[Pair]) -> dict[tuple[int, int], float]:
    """Give the sizes that changed by about the same factor the same one, as a logarithm."""
    found, last = {}, math.inf
    for old, new in sorted({step for pair in pairs for step in _steps(pair)}, key=lambda step: step[1] / step[0]):
        if abs(math.log(new / old) - last) > _SAME_FACTOR:
            last = math.log(new / old)
        found[old, new] = last
    return found


def _sizes(pairs: list[Pair]) -> Iterator[Change]:
    """Sizes have one reason if they change by one factor or its square, or in the same calls."""
    factors = _factors(pairs)
    leader = {factor: factor for factor in factors.values()}
    if len(leader) > _MOST_FACTORS**2:
        leader = dict.fromkeys(leader, 0.0)
    else:
        ties = {frozenset(factors[step] for step in _steps(pair)) for pair in pairs}
        ties |= {frozenset((a, b)) for a in leader for b in leader if abs(2 * a - b) <= _SAME_FACTOR}
        for tie in filter(None, ties):
            joined = {leader[factor] for factor in tie}
            leader = {factor: min(joined) if own in joined else own for factor, own in leader.items()}
    for key, own in grouped(pairs, lambda pair: next((leader[factors[s]] for s in _steps(pair)), None)).items():
        where, named = narrowest(own, share=_WHOLE_SHARE), _named_steps(own, factors)
        # The first call to show a size is the closest to where it was set.
        showing = [pair for pair in own if set(named[:1]) <= _steps(pair)]
        path = tuple(stop.name for stop in where)
        showing = [pair for pair in showing if pair.call.names[: len(path)] == path] or showing
        first = min(showing, key=lambda pair: (pair.call.updates, pair.call.stage != FORWARD, pair.call.example))
        name = words.quoted(first.call.name)
        if first.call.kind == "collective":
            before, after = (
                format_bytes(int(call.shapes)) if call.shapes else "an unknown size" for call in first.both
            )
            yield Change("shapes", where, f"{name}{words.within(where)} moves {after}, not {before}", own)
        elif key is None:
            statement = f"{words.subject(where)} works on other shapes: {name} gets {words.other_tensor(first)}"
            yield Change("shapes", where, statement, own)
        else:
            statement = (
                f"in {words.subject(where)}, {_dimensions(own, factors)}: {name} gets {words.other_tensor(first)}"
            )
            yield Change("shapes", where, statement, own, factor=named[0][1] / named[0][0])


def _named_steps(pairs: list[Pair], factors: dict[tuple[int, int], float]) -> list[tuple[int, int]]:
    """Return for each notable factor the size that most calls show; the others are mostly its multiples."""
    counts = Counter(step for pair in pairs if not pair.call.updates for step in _steps(pair))
    counts = counts or Counter(step for pair in pairs for step in _steps(pair))
    usual: dict[float, tuple[int, int]] = {}
    for step in sorted(counts, key=lambda step: (-counts[step], step)):
        usual.setdefault(factors[step], step)
    times = dict.fromkeys(factors.values(), 0.0)
    for pair in pairs:
        for factor in {factors[step] for step in _steps(pair)}:
            times[factor] += pair.size_ns
    ordered = sorted(usual, key=lambda factor: -times[factor])
    return [usual[factor] for factor in ordered if times[factor] >= _NOTABLE_SHARE * times[ordered[0]]]


def _dimensions(pairs: list[Pair], factors: dict[tuple[int, int], float]) -> str:
    steps = [f"from {old} to {new}" for old, new in _named_steps(pairs, factors)]
    if len(steps) > _MOST_FACTORS:
        return "many sizes differ"
    return (
        f"{'a dimension' if len(steps) == 1 else 'dimensions'} went {words.listed(steps)}" if steps else "sizes differ"
    )


def _other_work(pairs: list[Pair], *, are_kernels: bool) -> Iterator[Change]:
    has_forward = {pair.call.name for pair in pairs if pair.call.stage != BACKWARD}
    for name, own in grouped(pairs, lambda pair: pair.call.name if pair.call.name in has_forward else "").items():
        where = narrowest(own)
        example = max(own, key=lambda pair: (pair.call.stage != BACKWARD, pair.size_ns))
        gone, new = (parts[0].name if parts else "" for parts in _own_parts(example, are_kernels=are_kernels))
        who = words.quoted(name) if name else f"the backward pass of {words.call_names(own)}"
        if gone and new:
            what, deed = "replaced", f"runs {words.quoted(new)}, not {words.quoted(gone)}"
        else:
            what = "added" if new else "removed"
            deed = f"makes {'more' if new else 'fewer'} calls of {words.quoted(new or gone)} within"
        yield Change(what, where, f"{who}{words.within(where)} {deed}{other_arguments(example)}", own)


def other_arguments(pair: Pair) -> str:
    """Say which plain argument differs between two calls, if one does."""
    before, after = (call.argument("scalars") if call.stage == FORWARD else None for call in pair.both)
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for place, (old, new) in enumerate(zip(before, after, strict=True)):
            if old != new:
                return f"; its argument {place + 1} is {_value(new)}, not {_value(old)}"
    return ""


def _value(scalar: object) -> str:
    try:
        return f"{float(str(scalar)):g}"
    except ValueError:
        return without_namespaces(str(scalar))[:40] or "unset"


def _layout(pairs: list[Pair]) -> Iterator[Change]:
    if pairs:
        where = narrowest(pairs)
        statement = (
            f"the inputs of {words.call_names(pairs)}{words.within(where)} lie otherwise in memory (other strides)"
        )
        yield Change("shapes", where, statement, pairs)
