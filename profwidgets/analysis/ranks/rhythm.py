"""Telling groups apart by timing, where the files do not: the members of one group leave its calls together."""

import numpy as np

from profwidgets.analysis.ranks.groups import Pool
from profwidgets.analysis.ranks.pairing import TIGHT_NS, Pairing, Series, pair_up

_MUCH_LOOSER = 6
_SLIGHT_SHARE, _LARGE_SHARE = 0.05, 0.25
"""Of a call's duration. Members on other machines can leave a long call that much apart."""

_MANY_TWINS = 8


def keeping_time(pool: Pool, series: list[Series], leader: int, others: list[int]) -> list[int]:
    """Return those of `others`, one per rank, whose calls end with the leader's about as well as the best do."""
    pairings = {place: pair_up(series[leader], series[place]) for place in _worth_trying(series, leader, others)}
    pairings = {place: found for place, found in pairings.items() if 4 * len(found) >= len(series[place])}
    # Calls with no label at all, on one lane of each rank, are most likely those of the whole job.
    is_presumed = not pool.channels[0].digits and len({one.rank for one in pool.channels}) == len(pool.channels)
    best = min((found.jitter for found in pairings.values() if found.jitter >= 0), default=0)
    chosen: dict[int, int] = {}
    for place, found in sorted(pairings.items(), key=lambda item: (-len(item[1]), np.nan_to_num(item[1].jitter))):
        if not _is_of_another_group(found, best, is_presumed=is_presumed):
            chosen.setdefault(pool.channels[place].rank, place)
    return sorted(chosen.values())


def _is_of_another_group(found: Pairing, best: float, *, is_presumed: bool) -> bool:
    if not is_presumed and found.jitter > max(4 * TIGHT_NS, _LARGE_SHARE * found.transfer):
        return True
    has_misfits = len(found) < 0.9 * min(len(found.first), len(found.second)) or not found.is_possible
    share = 0 if has_misfits else _LARGE_SHARE if is_presumed else _SLIGHT_SHARE
    return found.jitter > _limit(best, share * found.transfer)


def _limit(best: float, allowed: float) -> float:
    return max(_MUCH_LOOSER * best, 2 * TIGHT_NS, allowed)


def _worth_trying(series: list[Series], leader: int, others: list[int]) -> list[int]:
    """Rule out, all at once, the ranks that make the leader's very calls but in a clearly different rhythm."""
    reference = series[leader]
    kinds = set(reference.signatures.tolist())
    twins = [
        place
        for place in others
        if np.array_equal(series[place].signatures, reference.signatures)
        and np.array_equal(series[place].stretches, reference.stretches)
    ]
    rest = [place for place in set(others) - set(twins) if not kinds.isdisjoint(series[place].signatures.tolist())]
    if len(twins) > _MANY_TWINS and reference.tied.sum() > 3 and reference.stretches.any():
        ahead = np.stack([series[place].ends for place in twins]) - reference.ends
        jitters = np.median(np.abs(np.diff(ahead[:, reference.tied])), axis=1)
        if jitters.min() <= TIGHT_NS:
            allowed = _LARGE_SHARE * float(np.median(reference.ends - reference.starts))
            twins = np.array(twins)[jitters <= _limit(jitters.min(), allowed)].tolist()
    return sorted(twins + rest)
