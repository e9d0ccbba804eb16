"""Calls that are the same in both runs: did all of them take another time, or those in one place?"""

from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from profwidgets.analysis.comparison.changes import words
from profwidgets.analysis.comparison.changes.change import Change, Where, grouped, narrowest
from profwidgets.analysis.comparison.changes.inputs import other_arguments
from profwidgets.analysis.comparison.changes.line_up import LineUp, Pair
from profwidgets.analysis.comparison.drift import FEWEST_ROWS, common_factor
from profwidgets.analysis.comparison.verdict import SMALLEST_EFFECT
from profwidgets.model.arrays import Floats
from profwidgets.model.units import format_share, format_time

_SMALLEST_SHARE = 0.02  # of a step; it also bounds how many places can be tested, and so the false alarms
_UNSTEADY_CALLS = 3  # one or two calls may vary for reasons of their own
_BURST = 2.5  # the mean of a few bursts varies by less from run to run
_STALLS = 1.5  # a scheduler can interrupt the same call in every step


@dataclass(frozen=True)
class Channel:
    """A part of the step: `share` names it in a ledger, and `duration` is what its calls take, hidden or not.

    A place is blamed only if it moved by the factor `least` more than the rest did.
    """

    share: str
    duration: str
    least: float


DEVICE = Channel("busy", "device_ns", 1.1)  # a kernel on the same inputs repeats within a few percent
HOST = Channel("idle", "host_ns", 1.3)  # caches, page faults and neighbours move a host's call by far more

_LEVELS: list[Callable[[Pair], Hashable]] = [
    lambda pair: (pair.call.names, pair.call.name),
    lambda pair: (pair.call.trail[-1:], pair.call.name, pair.call.shapes),
    lambda pair: pair.call.name or pair.call.names,
]


@dataclass(frozen=True)
class Speeds:
    """`blamed` places stand out. The `others` took `factor` times as long, which is 1 unless nearly all moved."""

    channel: Channel
    blamed: list[Pair]
    others: list[Pair]
    factor: float

    def delta_ns(self, pairs: list[Pair]) -> float:
        share = f"{self.channel.share}_ns"
        return sum(pair.of(pair.candidate, share) - pair.of(pair.base, share) for pair in pairs)

    def drift_ns(self, pairs: list[Pair]) -> float:
        """Return how far `pairs` would have moved with the others."""
        return (self.factor - 1) * sum(p.of(p.base, f"{self.channel.share}_ns") for p in pairs if is_steady(p))


def judge(line_up: LineUp, pairs: list[Pair], channel: Channel) -> Speeds:
    share = f"{channel.share}_ns"
    pairs = [
        pair for pair in pairs if pair.of(pair.base, share) or pair.of(pair.candidate, share) or _takes(pair, channel)
    ]
    sites = _durations(grouped(filter(is_steady, pairs), _LEVELS[0]).values(), channel)
    factor, has_witnesses = common_factor(*sites), len(sites[0]) >= FEWEST_ROWS
    smallest = _SMALLEST_SHARE * min(line_up.base.step_ns, line_up.candidate.step_ns)
    if has_witnesses:
        smallest = max(smallest, _STALLS * _stall_ns(pairs, channel))
    blamed: list[Pair] = []
    for level in _LEVELS:
        whole = np.ravel(_durations([[pair for pair in pairs if is_steady(pair)]], channel))
        for own in grouped(pairs, level).values():
            if abs(sum(pair.of(pair.candidate, share) - pair.of(pair.base, share) for pair in own)) <= smallest:
                continue
            durations = np.ravel(_durations([own], channel))
            drifts, others = [1.0, factor], whole - durations * is_steady(own[0])
            if has_witnesses and others.min() > durations.min() / 2:
                drifts.append(others[1] / others[0])
            # With next to nothing to judge them against, calls are judged against their own steps alone.
            least = channel.least if has_witnesses and is_steady(own[0]) else 1 + SMALLEST_EFFECT
            if _stands_out(own, channel, drifts, least, smallest):
                blamed += own
        taken = set(blamed)
        pairs = [pair for pair in pairs if pair not in taken]
    before, after = _durations(grouped(filter(is_steady, pairs), _LEVELS[0]).values(), channel)
    # Now that no place stands out, the long calls may speak for the step: a busy machine interrupts them most.
    if common_factor(before, after) == common_factor(before, after, by_time=True) == 1:
        return Speeds(channel, blamed, pairs, 1.0)
    return Speeds(channel, blamed, pairs, float(after.sum() / before.sum()))


def _takes(pair: Pair, channel: Channel) -> bool:
    return any(getattr(call, channel.duration) for call in pair.both)


def is_steady(pair: Pair) -> bool:
    """What waits for something else says nothing of the machine's speed."""
    return not (
        pair.call.kind == "collective" or pair.call.loads or (pair.call.waits and pair.call.side.evidence.device)
    )


def _durations(groups: Collection[list[Pair]], channel: Channel) -> tuple[Floats, Floats]:
    before, after = (
        np.array([sum(pair.of(pair.both[side], channel.duration) for pair in own) for own in groups], dtype=np.float64)
        for side in (0, 1)
    )
    return before, after


def _samples(pairs: list[Pair], channel: Channel, side: int) -> Floats:
    """Return a row per pair and a column per sample."""
    calls = [pair.both[side] for pair in pairs]
    parts = np.array([pair.calls / call.calls for pair, call in zip(pairs, calls, strict=True)])
    found: Floats = getattr(calls[0].side.ledger, channel.share)[[call.row for call in calls]] * parts[:, np.newaxis]
    return found


def _stall_ns(pairs: list[Pair], channel: Channel) -> float:
    """Return by how much several calls vary from step to step: the time for which this machine holds a call up."""
    steady = [pair for pair in pairs if is_steady(pair)]
    spreads = (np.sort(np.ptp(_samples(steady, channel, side), axis=1)) for side in (0, 1))
    return max(float(own[-_UNSTEADY_CALLS:][0]) for own in spreads)


def _stands_out(pairs: list[Pair], channel: Channel, drifts: list[float], least: float, smallest: float) -> bool:
    """Whether every step of one run lies well beyond every step of the other, whichever of `drifts` is allowed for."""
    before, after = (_samples(pairs, channel, side).sum(axis=0) for side in (0, 1))
    if not is_steady(pairs[0]) and _waits_far_otherwise(before, after, drifts, smallest):
        return True
    own_before, own_after = np.ravel(_durations([pairs], channel))
    if pairs[0].call.kind == "collective":  # its exposed part can grow though it takes as long
        own_before, own_after = before.mean(), after.mean()
    if after.mean() > before.mean():
        slow, fast, own_slow, own_fast, drift = after.min(), before.max(), own_after, own_before, max(drifts)
    else:
        slow, fast, own_slow, own_fast, drift = before.min(), after.max(), own_before, own_after, 1 / min(drifts)
    return bool(own_slow > own_fast * drift * least and slow > max(fast * drift * least, fast * drift + smallest))


def _waits_far_otherwise(before: Floats, after: Floats, drifts: list[float], smallest: float) -> bool:
    """Waiting comes in bursts, as when a queue of batches runs dry, so it need not show in every step."""
    slow, fast = sorted((before.mean(), after.mean()), reverse=True)
    allowed = fast * (max(drifts) if after.mean() > before.mean() else 1 / min(drifts))
    return bool(slow > max(_BURST * allowed, allowed + smallest))


def changes_of_speed(speeds: Speeds) -> Iterator[Change]:
    """A change for each kind of call among the blamed. Its time is all `spill_ns`, since it is of one channel."""

    def kind(pair: Pair) -> Hashable:
        return "data" if pair.call.loads else pair.call.name or pair.call.names

    for own in grouped(speeds.blamed, kind).values():
        what, statement, where = _described(own, speeds)
        is_whole = speeds.channel is DEVICE or not own[0].call.side.evidence.device
        delta = speeds.delta_ns(own)
        if is_whole and (drift := speeds.drift_ns(own)):
            delta -= drift
            statement += f", while other work changed by {format_share(speeds.factor - 1, signed=True)}"
        yield Change(
            what, where, statement, [], spill_ns=delta, is_own_code=what == "speed" and own[0].call.is_own_code
        )


def _described(pairs: list[Pair], speeds: Speeds) -> tuple[str, str, Where]:
    where, example = narrowest(pairs, by_change=True), max(pairs, key=lambda pair: abs(pair.delta_ns))
    call, evidence = example.call, example.call.side.evidence
    is_exposure = call.kind == "collective" or (call.is_own_code and not evidence.operators)
    measure = f"{speeds.channel.share}_ns" if is_exposure else speeds.channel.duration
    before, after = (format_time(sum(pair.of(pair.both[side], measure) for pair in pairs)) for side in (0, 1))
    times, name = f"{after} a step, not {before}", words.quoted(call.name) + words.within(where)
    if call.loads:
        return "waiting", f"waiting for data{words.within(where)} takes {times}", where
    if call.kind == "collective":
        return "waiting", f"waiting for other ranks or the network in {name} takes {times}", where
    if call.is_own_code and not evidence.operators:
        who = f"the device is idle{words.within(where)} for" if evidence.device else f"{words.subject(where)} takes"
        return "waiting" if evidence.device else "speed", f"{who} {times}; a run lacks the operators to say why", where
    if call.is_own_code:
        hint = "" if evidence.frames else "; stacks would say in which function"
        return "speed", f"Python code{words.within(where)}, outside operators, takes {times}{hint}", where
    if call.waits and speeds.channel is HOST and evidence.device:
        return "waiting", f"{name}, which waits for the device, takes {times}", where
    if speeds.channel is HOST and evidence.device:
        times = f"{after} a step on the host, not {before}"
    if arguments := other_arguments(example):
        return "shapes", f"{name} takes {times}{arguments}", where
    if evidence.shapes and call.shapes:
        same = "shapes and types" if call.dtypes else "shapes; their types were not recorded"
        return "speed", f"{name} takes {times}, on inputs of the same {same}", where
    return "speed", f"{name} takes {times}; its shapes were not recorded, so its inputs may differ", where
