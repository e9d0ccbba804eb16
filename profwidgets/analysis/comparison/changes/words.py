"""Places, calls and counts as they stand in the sentence of a change."""

from collections.abc import Callable, Sequence
from itertools import zip_longest

from profwidgets.analysis.comparison.changes.change import Where, grouped, size_of
from profwidgets.analysis.comparison.changes.line_up import Pair
from profwidgets.model.prose import shorten
from profwidgets.model.units import format_count

_MOST_NAMED = 3  # a sentence with more is a list
_LONGEST_NAME = 60
_NOTABLE_SHARE = 0.05  # of the largest in a list: views and bookkeeping stay below it


def quoted(name: str) -> str:
    return f"`{shorten(name, _LONGEST_NAME).replace('`', ' ')}`"


def subject(where: Where) -> str:
    """Name a place, and the places around it that it takes to find it."""
    if not where:
        return "the step"
    named = [len(where) - 1]
    # A framework's module or a range has its caller's source, and could be anywhere without that caller.
    owner = next(depth for depth, stop in enumerate(where) if stop.source == where[-1].source)
    if not where[-1].source or len(where) - 1 > owner:
        named.append(owner if where[-1].source else len(where) - 2)
    sources = ["", *(stop.source for stop in where)]
    named += [depth for depth, stop in enumerate(where) if stop.number and stop.source != sources[depth]][:1]
    return " in ".join(quoted(where[depth].label) for depth in sorted(set(named) - {-1}, reverse=True))


def within(where: Where) -> str:
    return f" in {subject(where)}" if where else ""


def listed(phrases: Sequence[str]) -> str:
    """Return `a, b and c`, or `a, b and 5 more`."""
    shown = (
        list(phrases) if len(phrases) <= _MOST_NAMED else [*phrases[:_MOST_NAMED], f"{len(phrases) - _MOST_NAMED} more"]
    )
    return f"{', '.join(shown[:-1])} and {shown[-1]}" if len(shown) > 1 else "".join(shown)


def names(pairs: Sequence[Pair], name_of: Callable[[Pair], str]) -> str:
    """List what takes the time of `pairs`."""
    sizes = {name: size_of(own) for name, own in grouped(pairs, name_of).items()}
    least = _NOTABLE_SHARE * max(sizes.values(), default=0)
    notable = [name for name in sizes if sizes[name] >= least]
    return listed([quoted(name) for name in sorted(notable, key=lambda name: -sizes[name])])


def call_names(pairs: Sequence[Pair]) -> str:
    return names([pair for pair in pairs if not pair.call.is_own_code], lambda pair: pair.call.name) or "Python code"


def times(count: float) -> str:
    text = format_count(round(count, 2))
    return {"1": "once", "2": "twice"}.get(text, f"{text} times")


def other_tensor(pair: Pair) -> str:
    """Return `[16, 128], not [8, 128]`, of the first input that differs."""
    inputs = (call.shapes.replace("|", ";").split(";") for call in pair.both)
    before, after = next((shapes for shapes in zip_longest(*inputs, fillvalue="") if len(set(shapes)) > 1), ("", ""))
    return ", not ".join(f"[{shape.replace(',', ', ')}]" if shape else "no such tensor" for shape in (after, before))
