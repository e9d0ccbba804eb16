"""Ways in which the host holds a step up."""

import numpy as np

from profwidgets.analysis.findings.suspicion import Run, Suspicion
from profwidgets.analysis.prediction import Scale
from profwidgets.analysis.prediction.needs import Reason
from profwidgets.analysis.prediction.predict import Edit
from profwidgets.analysis.prediction.scheduling import launch_overhead
from profwidgets.meaning.roles import LOADER_PATTERN, Role
from profwidgets.model import links, schema
from profwidgets.model.arrays import Floats, Ints, rows_by
from profwidgets.model.intervals import Intervals
from profwidgets.model.units import format_share, format_time


def data_loading(run: Run) -> Suspicion | None:
    events = run.events
    rows = run.rows(links.outermost(events.parent, events.has_role(Role.LOADER)))
    if not len(rows):
        return None
    if events.has_role(Role.LOADER_WITHOUT_WORKERS).any():
        how = "It runs in the training process, with no workers."
        advice = "Give the DataLoader workers (num_workers=4 or more, persistent_workers=True) and pin_memory=True."
    else:
        how = (
            "It has workers, and the step waits for their batches."
            if events.has_role(Role.LOADER_WITH_WORKERS).any()
            else ""
        )
        advice = (
            "Raise num_workers and prefetch_factor, decode and augment ahead of time, or move the data to local disks."
        )
    share = format_share(run.per_step(float(run.durations[rows].sum())) / run.mean_times["step_ns"])
    evidence = f"The DataLoader takes {run.time(rows)} a step, {share} of it."
    evidence = " ".join(filter(None, [evidence, run.across_ranks(rows), how]))
    return Suspicion("Data loading", evidence, advice, Scale(0, name=LOADER_PATTERN), rows)


def launch_bound(run: Run) -> Suspicion | None:
    """Only the launching that the device sat idle for is removed, so the gain is not that of hiding other host work."""
    events, overhead = run.events, launch_overhead(run.graph)
    if not any(map(np.any, overhead)):
        return None
    work = events.of_kind(*schema.WORK_KINDS) & events.on_device
    running = [Intervals.of(run.profile.recording.events, events.rows(part, work)) for part in events.parts]
    # Ascend's task queue launches beside the thread that feeds it; its time is not counted twice.
    counted = run.counted & ~events.with_contents(events.is_dequeue)
    factors, starved, launching = [], 0.0, []
    for (some, work_ns), chosen in zip(run.replay.links(), overhead, strict=True):
        factors.append(np.ones(len(chosen)))
        factors[-1][chosen] = _busy_share(run, some.target[chosen], np.rint(work_ns[chosen]).astype(np.int64), running)
        in_steps = some.have_reason(Reason.THREAD) & counted[run.graph.rows_at(some.target)]
        starved += (work_ns * (1 - factors[-1]))[in_steps].sum()
        launching.append(some.owner[in_steps & (factors[-1] < 1) & (some.owner >= 0)])
    kernels = run.rows(events.of_kind("kernel"))
    evidence = (
        f"The device has nothing to run for {format_time(run.per_step(starved))} a step while the host launches. "
        f"A step has {run.count(kernels)} kernels, half of them shorter than "
        f"{format_time(float(np.median(run.durations[kernels])) if len(kernels) else 0)}."
    )
    if len(run.profile.ranks) > 1:
        evidence += f" These are means over {len(run.profile.ranks):,} ranks."
    advice = f"{run.profile.platform.how_to_capture}; or use a larger batch, and foreach or fused optimizers."
    if events.of_kind("python").any():
        advice += " Recording Python stacks slows the host, so first confirm this without with_stack."
    operators = np.unique(events.outermost_operator[np.concatenate(launching)])
    rows = operators[events.of_kind("operator", "runtime")[operators]]
    return Suspicion("Launch-bound stretches", evidence, advice, Edit(lambda replay: replay.scaled(factors)), rows)


def _busy_share(run: Run, points: Ints, lengths: Ints, running: list[Intervals]) -> Floats:
    """Return the share of the `lengths` before `points` in which their part had work `running`."""
    ends, part = run.times_at(points), run.events.part[run.graph.rows_at(points)]
    busy = np.zeros(len(points))
    for own in rows_by(part):
        busy[own] = running[part[own[0]]].length_within(Intervals(ends[own] - lengths[own], ends[own]))
    return busy / np.maximum(lengths, 1)


def blocking_calls(run: Run) -> Suspicion | None:
    events = run.events
    waits = run.graph.edges.have_reason(Reason.SYNC, Reason.BLOCKING_COPY)
    calls = np.unique(run.graph.rows_at(run.graph.edges.target[waits]))
    if not len(calls := calls[run.counted[calls]]):
        return None
    evidence = (
        f"Calls that block the host ({run.count(calls)} a step) take {run.time(calls)}, in which it queues no work. "
        f"The longest are in {run.largest(calls, events.outermost_operator[calls])}. {run.across_ranks(calls)}"
    ).strip()
    advice = (
        "Read values back (.item(), .cpu(), printing, nonzero) only every few steps, drop explicit synchronize() "
        "calls, and copy from pinned memory with non_blocking=True."
    )
    return Suspicion(
        "Blocking synchronisations and copies", evidence, advice, Edit(lambda replay: replay.without(waits)), calls
    )
