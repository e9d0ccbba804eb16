"""The device, the job and its process groups, from the header and from the collectives' arguments."""

import re
from typing import Any

from profwidgets.meaning.platforms import platform_of
from profwidgets.model.recording import Group, Setup
from profwidgets.readers.chrome.trace import Trace
from profwidgets.readers.kineto.spans import PLACES
from profwidgets.readers.values import items, mapping, rank_number, text, whole_number

_ON_COLLECTIVES = ("Process Group Name", "Process Group Description", "Process Group Ranks", "Group size")
_IN_HEADER = ("pg_name", "pg_desc", "ranks", "pg_size")
ARGUMENTS = frozenset(_ON_COLLECTIVES)


def setup_of(trace: Trace) -> Setup:
    job, devices = mapping(trace.header("distributedInfo")), items(trace.header("deviceProperties"))
    described = [[s.args.get(key) for key in _ON_COLLECTIVES] for s in trace.signatures if _ON_COLLECTIVES[0] in s.args]
    described += [[mapping(group).get(key) for key in _IN_HEADER] for group in items(job.get("pg_config"))]
    groups: dict[str, Group] = {}
    for name, role, ranks, size in described:
        known = groups.get(text(name), Group())
        size = rank_number(size) or known.size
        groups[text(name)] = Group(text(role) or known.role, _members(ranks, size) or known.ranks, size)
    groups.pop("", None)
    device, platform = text(mapping(devices[0]).get("name")) if devices else "", ""
    if any(PLACES[s.cat][0] == "device" for s in trace.signatures if s.cat in PLACES):
        calls = (s.name for s in trace.signatures if PLACES.get(s.cat) == ("host", "runtime"))
        platform = platform_of(calls, device).name
    return Setup(device=device, world_size=whole_number(job.get("world_size")), platform=platform, groups=groups)


def _members(listed: Any, size: int) -> tuple[int, ...]:
    """A list can be written as text, and a long one is cut with `...`. It is restored only if its stride is even."""
    head, is_cut, tail = text(listed).partition("...")
    first, last = (tuple(map(int, re.findall(r"\d{1,7}", part))) for part in (head, tail))
    if not is_cut:
        return first
    if len(first) < 2:
        return ()
    whole = tuple(first[0] + place * (first[1] - first[0]) for place in range(size))
    return whole if whole[: len(first)] == first and whole[len(whole) - len(last) :] == last else ()
