"""The answer in a sentence."""

import pandas as pd

from profwidgets.analysis.ranks.job import CAVEAT_SEPARATOR, Job
from profwidgets.model.prose import rank_words
from profwidgets.model.units import format_time


def verdict(job: Job) -> str:
    if len(job.ranks) == 1:
        return f"Only rank {job.ranks[0]} is here. Load more ranks to see who waits for whom."
    if not (job.calls["members_seen"][job.counted] > 1).any():
        return "These ranks share no collective, so nothing shows who waits for whom."
    table = job.stragglers
    if len(named := table[table["is_straggler"]]):
        first, others = named.iloc[0], sorted(named["rank"].iloc[1:])
        also = f" Also slow: {rank_words(others)}." if others else ""
        return f"Rank {first['rank']} holds the job back: {first['cause'].partition(CAVEAT_SEPARATOR)[0]}.{also}"
    rank, caused = table["rank"].iloc[0], table["caused_wait_ns"].max()
    waiting = f"{format_time(caused / job.steps['step'].nunique())} of waiting a step"
    if caused and job.lacks_members.any():
        return f"Rank {rank} is the latest of the recorded ranks, and causes {waiting}."
    most = f" Rank {rank} causes the most, {waiting}." if caused else ""
    return f"No rank holds the job back: none takes longer than its peers by more than chance.{most}"


def caveats(job: Job) -> list[str]:
    """Return what limits the verdict."""
    calls, lines = job.calls[job.counted], []
    if len(job.ranks) == 1 or calls.empty:
        return []
    if len(lacking := job.calls[job.counted & job.lacks_members]):
        largest = lacking[lacking["group_size"] == lacking["group_size"].max()]
        seen, size = largest["members_seen"].max(), largest["group_size"].max()
        lines.append(f"Only {seen} of a group's {size} ranks were recorded. The late rank may be a missing one.")
    elif not calls["size_known"].all():
        lines.append("The files do not say how many ranks the job has. A rank that is not here may be later still.")
    if lone := int(((calls["members_seen"] == 1) & (calls["group_size"] > 1)).sum()):
        lines.append(f"{lone:,} of {len(calls):,} calls were found on one rank only, and count as no waiting.")
    return lines


def against_peer(rank: int, peer: int, causes: pd.DataFrame) -> str:
    """Sum up the `causes` of a rank against its peer. Their step times say little: they end steps together."""
    is_communication = causes["category"] == "communication"
    own, talking = (causes["delta_ns"][rows].sum() for rows in (~is_communication, is_communication))
    own_text, talking_text = (f"{format_time(abs(time))} {'less' if time < 0 else 'more'}" for time in (own, talking))
    return (
        f"Against rank {peer}, its median peer, rank {rank} spends {own_text} a step on its own work, "
        f"and {talking_text} in exposed communication."
    )
