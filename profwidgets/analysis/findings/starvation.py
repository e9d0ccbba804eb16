"""Host work, other than loading and launching, that leaves the device with nothing to run."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from profwidgets.analysis.attribution import even_shares
from profwidgets.analysis.findings.suspicion import Run, Suspicion
from profwidgets.analysis.host_activity import driving_lanes
from profwidgets.analysis.places import holding, places_of
from profwidgets.analysis.prediction.needs import Reason
from profwidgets.analysis.prediction.predict import Edit
from profwidgets.analysis.prediction.replay import Replay
from profwidgets.meaning import remedies
from profwidgets.meaning.frames import frame_of
from profwidgets.meaning.roles import Role
from profwidgets.model import labels, links, prose, schema
from profwidgets.model.arrays import NO_ROW, Floats, Ints, Mask, marked, pick, rows_by
from profwidgets.model.intervals import Intervals
from profwidgets.model.units import format_share, format_time

_LONG_GAP_NS = 1_000_000  # shorter gaps between kernels are the cost of launching them
_SMALLEST_SHARE = 0.02  # of a step: below it a place is one of many, and not the cause
_MOST_PLACES = 3
_ADVICE = (
    "Do this work ahead of the step, in another process or in a loader's workers, so that it overlaps the device's; "
    "or move it to the device, or do it less often."
)
_FIRST_USE = (
    "This time is spent within the framework or the driver, as when a kernel is first loaded or tuned. If this is "
    "warm-up, record later steps; else keep the sizes the same from step to step."
)


def host_work(run: Run) -> Iterator[Suspicion]:
    pieces = _starving_pieces(run)
    if run.per_step(pieces["share_ns"].sum()) < _SMALLEST_SHARE * run.mean_times["step_ns"]:
        return
    events = run.events
    # The call to name is the outermost that gives the device nothing: `preprocess`, and not the `resize` in it.
    feeding = _feeding(run)
    is_idle_call = events.on_host & ~holding(events.parent, feeding | events.is_mark | events.has_role(Role.LOADER))
    is_top = is_idle_call & ~pick(is_idle_call, events.parent, False)
    owners = pieces["owner"].to_numpy()
    pieces["call"] = links.either(links.nearest(events.parent, is_top, owners), owners)
    codes, calls = pd.factorize(pieces["call"].to_numpy())
    pieces["where"] = labels.from_codes(codes, _names(run, calls, is_top))
    totals = pieces.groupby("where", observed=True)["share_ns"].sum().nlargest(_MOST_PLACES)
    for where in totals.index[totals / len(run.profile.windows) >= _SMALLEST_SHARE * run.mean_times["step_ns"]]:
        yield _suspicion(run, where, pieces[pieces["where"] == where])


def _feeding(run: Run) -> Mask:
    return (
        marked(run.events.launcher, len(run.events)) if run.profile.recording.has_device_work else run.events.is_kernel
    )


def _is_launching(run: Run) -> Mask:
    """Mark the calls into the runtime, and all within an operator that launches."""
    events = run.events
    operators = events.of_kind("operator") & holding(events.parent, _feeding(run))
    return events.with_contents(operators | events.of_kind("runtime"))


def _starving_pieces(run: Run) -> pd.DataFrame:
    """Return the stretches of a thread that lie in a long gap of the device's, by their place in `graph.links()`."""
    events, frame = run.events, run.profile.recording.events
    work = events.is_kernel | events.of_kind("collective", "copy")
    gaps = []
    for part in events.parts:
        windows = run.profile.windows[run.profile.windows["rank"] == events.rank[part.start]]
        steps = Intervals(windows["start_ns"].to_numpy(), windows["end_ns"].to_numpy())
        idle = steps - Intervals.of(frame, events.rows(part, work))
        gaps.append(idle[idle.lengths >= _LONG_GAP_NS])
    columns = ["block", "link", "owner", "thread_row", "end_ns", "work_ns", "starved_ns", "part"]
    found = [pd.DataFrame(columns=columns, dtype=np.int64)]
    if not any(map(len, gaps)):
        return found[0].assign(share_ns=0.0)
    driving = np.concatenate([driving_lanes(schema.section(frame, part)) for part in events.parts])
    others = _told_elsewhere(run)
    launching = _is_launching(run)
    for block, (some, work_ns) in enumerate(run.replay.links()):
        chosen = np.flatnonzero(some.have_reason(Reason.THREAD) & ~pick(others, some.owner, False))
        chosen = chosen[~pick(launching, some.owner[chosen], False) | (work_ns[chosen] >= _LONG_GAP_NS)]
        chosen = chosen[driving[run.graph.rows_at(some.target[chosen])]]
        points, lengths = some.target[chosen], np.rint(work_ns[chosen]).astype(np.int64)
        ends, starved = run.times_at(points), np.zeros(len(chosen), dtype=np.int64)
        parts = events.part[run.graph.rows_at(points)]
        for own in rows_by(parts):
            starved[own] = gaps[parts[own[0]]].length_within(Intervals(ends[own] - lengths[own], ends[own]))
        values = (block, chosen, some.owner[chosen], run.graph.rows_at(points), ends, lengths, starved, parts)
        found.append(pd.DataFrame(dict(zip(columns, values, strict=True)))[starved > 0])
    pieces = pd.concat(found, ignore_index=True)
    return pieces.assign(share_ns=_shares_of_gaps(pieces, gaps))


def _shares_of_gaps(pieces: pd.DataFrame, gaps: list[Intervals]) -> Floats:
    """Threads that work side by side share a gap, so that no moment of it counts twice."""
    ends, parts = pieces["end_ns"].to_numpy(), pieces["part"].to_numpy()
    spans, shares = Intervals(ends - pieces["work_ns"].to_numpy(), ends), np.zeros(len(pieces))
    for own in rows_by(parts):
        shares[own] = even_shares(spans[own], spans[own], behind=spans[own].union() - gaps[parts[own[0]]])
    return shares


def _told_elsewhere(run: Run) -> Mask:
    """Mark what has a finding of its own, is a wait, or is the profiler's doing."""
    events = run.events
    roles = (Role.LOADER, Role.COMPILATION, Role.ALLOCATION, Role.SYNC, Role.COPY_CALL, Role.AWAITS_COLLECTIVE)
    is_profilers = labels.matches(events.frame["op_type"], lambda name: frame_of(name).is_profilers)
    # The profiler's frames also lie around what it records.
    is_profilers &= ~holding(events.parent, events.of_kind("operator") | events.is_mark)
    return events.with_contents(
        events.has_role(*roles) | events.of_kind("collective") | events.is_dequeue | is_profilers
    )


def _names(run: Run, calls: Ints, is_top: Mask) -> list[str]:
    events, places = run.events, places_of(run.profile.recording, calls)
    is_named = pick(is_top & events.of_kind("python") & ~events.has_role(Role.MODULE), calls, False)
    is_operator = pick(events.of_kind("operator", "runtime") | events.has_role(Role.GARBAGE_COLLECTION), calls, False)
    names = []
    for op_type, name, source, is_function, stands_alone in zip(
        labels.at(events.frame["op_type"], calls), places["name"], places["source"], is_named, is_operator, strict=True
    ):
        frame = frame_of(op_type)
        if is_function and frame.function and (frame.is_users or frame.is_telling or not name):
            names.append(f"{frame.function}, {frame.source or source}".strip(", "))
        else:
            place, call = f"{name}, {source}".strip(", "), prose.plain_name(op_type) if stands_alone else ""
            names.append(f"{call} ({place})" if call and place else call or place)
    return names


def _suspicion(run: Run, where: str, pieces: pd.DataFrame) -> Suspicion:
    starved = run.per_step(float(pieces["share_ns"].sum()))
    rows = np.unique(pieces["call"][pieces["call"] != NO_ROW])
    inside = f"works in {prose.shorten(where, 120)}" if where else "is outside any recorded operator"
    evidence = (
        f"The device has nothing to run for {format_time(starved)} a step, "
        f"{format_share(starved / run.mean_times['step_ns'])} of it, while the host {inside}."
    )
    if not where:
        evidence += _what_follows(run, pieces.iloc[int(pieces["starved_ns"].argmax())])
    steps = len(np.unique(run.events.step[pieces["thread_row"].to_numpy()]))
    if steps <= len(run.profile.steps) / 2:
        evidence += f" That is a mean: it happens in {steps} of the {len(run.profile.steps)} steps."
    if len(run.profile.ranks) > 1:
        evidence += f" These are means over {len(run.profile.ranks):,} ranks."
    title = f"Host work in {prose.shorten(where, 120)}" if where else "Host work between operators"
    return Suspicion(title, evidence, _advice(run, where, rows), Edit(partial(_without, pieces)), rows, where=where)


def _advice(run: Run, where: str, rows: Ints) -> str:
    events = run.events
    if not where:
        return _ADVICE if events.of_kind("python").any() else f"{remedies.FIND_HOST_WORK} {_ADVICE}"
    return _FIRST_USE if _is_launching(run)[rows].all() else _ADVICE


def _what_follows(run: Run, piece: pd.Series) -> str:
    events = run.events
    lane = events.lane[int(piece["thread_row"])]
    later = events.of_kind("operator") & (events.lane == lane) & (events.start >= piece["end_ns"])
    if not later.any():
        return ""
    name = prose.shorten(events.frame["op_type"].iloc[int(later.argmax())], 50)
    return f" The longest stretch, {format_time(piece['starved_ns'])}, comes before {name}."


def _without(pieces: pd.DataFrame, replay: Replay) -> Replay:
    factors = [np.ones(len(some.owner)) for some in replay.graph.links()]
    for block, link, starved, work in (
        own[["block", "link", "starved_ns", "work_ns"]].to_numpy().T for _, own in pieces.groupby("block")
    ):
        factors[block[0]][link] = 1 - starved / work
    # A kernel also waits for its launch call by an edge of its own.
    edges, durations = replay.graph.edges, replay.graph.events.duration
    launches = np.flatnonzero(edges.have_reason(Reason.LAUNCH) & (edges.owner >= 0))
    lost = pieces.groupby("owner")["starved_ns"].sum().reindex(edges.owner[launches], fill_value=0).to_numpy()
    factors[0][launches] = np.maximum(1 - lost / np.maximum(durations[edges.owner[launches]], 1), 0)
    return replay.scaled(factors)
