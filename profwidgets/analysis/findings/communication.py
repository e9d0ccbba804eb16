"""Ways in which communication, or waiting for it, holds a step up."""

from collections.abc import Iterator

from profwidgets.analysis.findings import pipeline
from profwidgets.analysis.findings.suspicion import Run, Suspicion
from profwidgets.analysis.prediction import EvenRanks, OverlapCommunication
from profwidgets.analysis.prediction.needs import Reason
from profwidgets.analysis.prediction.predict import Change, Edit
from profwidgets.analysis.ranks.job import Job
from profwidgets.analysis.ranks.why_late import LATE_START_CAVEAT, has_late_start
from profwidgets.model import prose
from profwidgets.model.arrays import Mask, marked
from profwidgets.model.units import format_bytes, format_share, format_time

_SMALL_BYTES = 256 * 1024
"""Below about this size, a collective's time is its latency and not its bandwidth."""
_FEWEST_TO_MERGE = 3  # merging two saves too little to be worth the code


def between_ranks(run: Run) -> Iterator[Suspicion]:
    """Yield what all checks find that need the ranks' calls matched, which is done once."""
    collectives = run.events.of_kind("collective")
    if not collectives.any():
        return
    job = Job.of(run.profile)
    # Stages wait for each other by design: no overlap or merging of messages would end that.
    within_stages = collectives & ~marked(
        job.calls["row"].to_numpy()[job.layout.between_stages(job.calls)], len(collectives)
    )
    in_all_steps = job if run.whole is run.profile or len(job.ranks) < 2 else Job.of(run.whole)
    found = [
        _slow_ranks(in_all_steps),
        pipeline.uneven_stages(run, in_all_steps.whole),
        _exposed(run, job, within_stages),
        _small_messages(run, within_stages),
    ]
    yield from filter(None, found)


def _slow_ranks(job: Job) -> Suspicion | None:
    if len(job.ranks) < 2:
        return None
    table = job.stragglers
    slow = table[table["is_straggler"] & ~table["rank"].isin(job.ranks_without_peers)]
    if slow.empty:
        return None
    ranks = sorted(slow["rank"].tolist())
    causes = " ".join(f"Rank {rank}: {cause.rstrip('.')}." for rank, cause in slow[["rank", "cause"]].values[:3])
    evidence = f"The other ranks wait for {prose.rank_words(ranks)}. {causes}"
    if has_late_start(slow):
        evidence += f" {LATE_START_CAVEAT}"
    advice = (
        "Compare the slow rank with a fast one. Slower loading points to its storage or CPU affinity, slower kernels "
        "to throttling or a faulty device, and more work to uneven batches."
    )
    return Suspicion("Stragglers", evidence, advice, EvenRanks(ranks=ranks), ranks=tuple(slow["rank"].tolist()))


def _exposed(run: Run, job: Job, collectives: Mask) -> Suspicion | None:
    rows, times = run.rows(collectives), run.mean_times
    if not len(rows) or not times["exposed_communication_ns"] or not times["compute_ns"]:
        return None
    cure: Change = OverlapCommunication()
    exposed_ns, all_ns, scope = times["exposed_communication_ns"], times["communication_ns"], ""
    if job.layout.stages:
        # At best they are hidden whole, and the stages still wait for each other.
        cure, scope = Edit(lambda replay: replay.scaled_events(collectives, 0.0)), " within pipeline stages"
        calls = job.calls[job.calls["row"].isin(rows)]
        exposed_ns, all_ns = (run.per_step(calls[column].sum()) for column in ("exposed_ns", "duration_ns"))
    edges = run.graph.edges
    moving = run.replay.edge_work_ns()[
        edges.have_reason(Reason.TRANSFER) & (run.counted & collectives)[edges.owner]
    ].sum()
    transfer = moving / max(run.durations[rows].sum(), 1)
    evidence = (
        f"{format_time(exposed_ns)} of the {format_time(all_ns)} of communication{scope} "
        "in a step runs beside no compute. Summed by type, also where they overlap, its calls take: "
        f"{run.largest(rows)}. {run.across_ranks(rows)}"
    ).strip() + " The gain is an upper bound: that of perfect overlap."
    advice = (
        "Start collectives earlier and wait for them later: smaller gradient buckets, async_op=True, prefetched "
        "all-gathers. Or send less: bf16 gradients, or no_sync() while accumulating."
    )
    if transfer < 0.5:
        evidence += (
            f" Only {format_share(transfer)} of the collectives' time moves data; the rest waits for other ranks."
        )
        advice = f"First find the rank that comes late: see stragglers(profile). {advice}"
    return Suspicion("Exposed communication", evidence, advice, cure, rows)


def _small_messages(run: Run, collectives: Mask) -> Suspicion | None:
    frame = run.profile.recording.events
    small = collectives & (frame["bytes"] < _SMALL_BYTES).to_numpy(dtype=bool, na_value=False)
    keys = ["rank", "step", "group", "op_type"]
    calls = frame.loc[small, [*keys, "bytes"]]
    calls = calls[calls.groupby(keys, observed=True)["bytes"].transform("size") >= _FEWEST_TO_MERGE]
    rows = calls.index.to_numpy()
    if not len(rows := rows[run.counted[rows]]):
        return None
    # One message stays for as many as fit into the size at which bandwidth begins to count.
    calls["message"] = calls.groupby(keys, observed=True)["bytes"].cumsum() // _SMALL_BYTES
    merged = marked(calls.index[calls.duplicated([*keys, "message"], keep="last")].to_numpy(), len(frame))
    evidence = (
        f"{run.count(rows)} collectives a step carry under {format_bytes(_SMALL_BYTES)} each, typically "
        f"{format_bytes(float(frame['bytes'].iloc[rows].median()))}, and take {run.time(rows)}: {run.largest(rows)}."
        f" {run.across_ranks(rows)}"
    ).strip()
    advice = (
        "Send them together: flatten the tensors into one buffer, raise the bucket size, or reduce metrics less often."
    )
    return Suspicion("Small messages", evidence, advice, Edit(lambda replay: replay.scaled_events(merged, 0.0)), rows)
