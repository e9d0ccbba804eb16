"""From the paired calls to the rows of `Comparison.changes`."""

import math

import pandas as pd

from profwidgets.analysis.comparison.changes import speeds
from profwidgets.analysis.comparison.changes.capture import changes_of_capture
from profwidgets.analysis.comparison.changes.change import Change, size_of
from profwidgets.analysis.comparison.changes.counts import changes_of_count
from profwidgets.analysis.comparison.changes.inputs import sort_matched
from profwidgets.analysis.comparison.changes.line_up import LineUp, Pair
from profwidgets.analysis.comparison.verdict import SMALLEST_EFFECT
from profwidgets.analysis.ledger import BACKWARD
from profwidgets.analysis.places import SEPARATOR
from profwidgets.meaning.passes import CAST
from profwidgets.model.collector import collector_paused
from profwidgets.model.units import format_share

OVERALL, REST = "overall", "rest"

_COLUMNS = {"what": "str", "where": "str", "text": "str", "delta_ns": "float64", "source": "str"}
_SMALLEST_OF_STEP, _SMALLEST_OF_LARGEST = 0.002, 0.02  # what is below either is not worth a row
_SLIGHT_DRIFT = 0.25  # a host that is slower by less explains no idle time that a new wait explains too
_REWRITTEN_OF_STEP = 0.01  # views and bookkeeping stay below it
_MOST_ROWS = 20  # more than anyone reads
_FEWEST_WITNESSES = 0.1  # of the base's step: less unchanged work says too little about the machine


@collector_paused()
def changes_table(line_up: LineUp, step_delta_ns: float) -> pd.DataFrame:
    changes, same = sort_matched([pair for pair in line_up.pairs if pair.is_matched])
    captures, lone = changes_of_capture(line_up, [pair for pair in line_up.pairs if not pair.is_matched])
    changes = _with_effects([*changes, *changes_of_count(line_up, lone)]) + captures
    changes += _of_the_same_calls(line_up, same, changes, captures)
    deltas = {change: change.delta_ns for change in changes}
    smallest = max(
        _SMALLEST_OF_STEP * line_up.base.step_ns, _SMALLEST_OF_LARGEST * max(map(abs, deltas.values()), default=0)
    )
    # Work that was rewritten is a change even if it happens to take as long.
    rewritten = _REWRITTEN_OF_STEP * line_up.base.step_ns
    named = [change for change in changes if abs(deltas[change]) > smallest or size_of(change.pairs) > rewritten]
    named.sort(key=lambda change: -abs(deltas[change]))
    return ordered_table([_row(change, deltas[change]) for change in named[:_MOST_ROWS]], step_delta_ns)


def ordered_table(rows: list[tuple[str, str, str, float, str]], step_delta_ns: float) -> pd.DataFrame:
    """Add what `rows` leave of the step's change, and put the largest first."""
    rest = step_delta_ns - math.fsum(row[3] for row in rows)
    if abs(rest) > 1e-3 or not rows:  # less is the rounding of means
        rows.append((REST, "", "Differences that are too small, too scattered or too unsteady to name.", rest, ""))
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    return table.sort_values("delta_ns", key=abs, ascending=False, kind="stable", ignore_index=True)


def _row(change: Change, delta_ns: float) -> tuple[str, str, str, float, str]:
    source = change.where[-1].source if change.where else ""
    place = f" ({source.rpartition('/')[2]})" if source else ""
    text = f"{change.statement[0].upper()}{change.statement[1:]}{place}."
    return change.what, SEPARATOR.join(stop.label for stop in change.where), text, delta_ns, source


def _with_effects(changes: list[Change]) -> list[Change]:
    """Give to each change those that only follow from it."""
    ordered, kept = sorted(changes, key=lambda change: -size_of(change.pairs)), []
    has_other_parameters = any(
        pair.call.updates and pair.call.stage == BACKWARD for change in changes for pair in change.pairs
    )
    causes = [change for change in ordered if not _is_upkeep(change)]
    # Most changes can follow only from other types or sizes, of which there are few.
    of_inputs, absorbed = [cause for cause in causes if cause.what in ("precision", "shapes")], set()
    for change in ordered:
        is_upkeep = _is_upkeep(change)
        possible = causes if is_upkeep or change.what == "shapes" else of_inputs
        possible = [one for one in possible if one is not change and one not in absorbed]
        if is_upkeep:
            cause = _cause_of_upkeep(change, possible) if has_other_parameters else None
        else:
            cause = next((one for one in possible if _follows(change, one)), None)
        if cause is None:
            kept.append(change)
            continue
        if change.what == "shapes" and cause.what == "repeated" and not is_upkeep:
            cause.statement += f"; {change.statement}"
        cause.absorb(change)
        absorbed.add(change)
    return kept


def _is_upkeep(change: Change) -> bool:
    """Whether it is the same work on parameters as before, but on more of them or on others."""
    is_more = change.what in ("repeated", "shapes") or all(pair.call.stage == BACKWARD for pair in change.pairs)
    return is_more and all(pair.call.updates or pair.call.kind == "collective" for pair in change.pairs)


def _cause_of_upkeep(change: Change, causes: list[Change]) -> Change | None:
    if not any(pair.call.updates for pair in change.pairs):
        return None
    delta_ns = change.delta_ns
    for cause in causes:
        is_trained = any(pair.call.stage == BACKWARD for pair in cause.pairs)
        if is_trained and (delta_ns * cause.delta_ns > 0 or cause.what in ("replaced", "shapes")):
            return cause
    return None


def _follows(change: Change, cause: Change) -> bool:
    if cause.what == "precision":
        return all(CAST.match(pair.call.name) for pair in change.pairs)
    if change.what == "repeated" and cause.what == "shapes":  # a larger batch has more items to load
        return all(pair.call.loads for pair in change.pairs) and math.isclose(change.factor, cause.factor, rel_tol=0.02)
    if change.what == "shapes" and cause.what == "repeated":  # a batch is cut into smaller ones
        return math.isclose(change.factor * cause.factor, 1, rel_tol=0.02)
    return False


def _of_the_same_calls(
    line_up: LineUp, same: list[Pair], structural: list[Change], captures: list[Change]
) -> list[Change]:
    has_device = line_up.base.evidence.device
    on_device, on_host = (speeds.judge(line_up, same, channel) for channel in (speeds.DEVICE, speeds.HOST))
    found = list(speeds.changes_of_speed(on_device))
    for change in speeds.changes_of_speed(on_host):
        if cause := _cause_of_python_time(change, structural):
            cause.absorb(change)
        else:
            found.append(change)
    main = on_device if has_device else on_host
    if overall := _overall(line_up, main, structural):
        found.append(overall)
    if has_device:
        noise_ns = 0.0 if line_up.base.evidence.is_predicted else SMALLEST_EFFECT * line_up.base.step_ns
        found += _exposed_host(on_host, structural, captures, noise_ns)
    return found


def _cause_of_python_time(change: Change, structural: list[Change]) -> Change | None:
    """More calls take more Python to make, and to go back through, in the places around them."""
    if not change.is_own_code:
        return None
    path = [stop.name for stop in change.where]
    causes = [
        cause
        for cause in structural
        if all(own == other.name for own, other in zip(path, cause.where, strict=False))
        and cause.delta_ns / change.delta_ns > 1
    ]
    return max(causes, key=lambda cause: abs(cause.delta_ns), default=None)


def _overall(line_up: LineUp, main: speeds.Speeds, structural: list[Change]) -> Change | None:
    """Return the drift as a change, and take it out of the others."""
    share, evidence = f"{main.channel.share}_ns", line_up.base.evidence
    steady = [pair for pair in main.others if speeds.is_steady(pair)]
    if main.factor == 1:
        return None
    delta = main.delta_ns(steady) + main.drift_ns(main.blamed)
    if delta * (main.factor - 1) < 0:  # calls that overlap can each be faster, and still fill more of the step
        return None
    if sum(pair.of(pair.base, share) for pair in steady) >= _FEWEST_WITNESSES * line_up.base.step_ns:
        for change in structural:
            drift = main.drift_ns([*change.pairs, *change.effects])
            change.spill_ns -= drift
            delta += drift
    calls = "work" if evidence.shapes else "calls"
    moved = f"{format_share(abs(main.factor - 1))} {'longer' if main.factor > 1 else 'less time'}"
    if evidence.is_predicted:
        reading = ""
    elif not evidence.shapes:
        reading = "; shapes were not recorded, so it may be the size of the inputs as well as the machine"
    elif evidence.same_hardware:
        reading = ", which points to the machine or a global setting, not to one place"
    else:
        reading = ", on other hardware"
    statement = f"the same {calls} take{'s' if evidence.shapes else ''} {moved} nearly everywhere{reading}"
    return Change(OVERALL, (), statement, [], spill_ns=delta)


def _exposed_host(
    on_host: speeds.Speeds, structural: list[Change], captures: list[Change], noise_ns: float
) -> list[Change]:
    """Account for the idle time in calls that did not change: it is the device that now waits for them, or not."""
    delta = on_host.delta_ns(on_host.others)
    waits = [one for one in structural if any(pair.call.waits and not pair.is_matched for pair in one.pairs)]
    # After a wait the host has lost its lead, and the device idles through the calls that follow.
    causes = captures + [one for one in waits if (one.pairs[0].candidate is not None) == (delta > 0)]
    if causes and (captures or (on_host.factor - 1) * delta <= 0 or abs(on_host.factor - 1) < _SLIGHT_DRIFT):
        causes[0].spill_ns += delta
        return []
    if abs(delta) <= noise_ns:
        return []
    if (on_host.factor - 1) * delta > 0:
        moved = f"{format_share(abs(on_host.factor - 1))} {'longer' if delta > 0 else 'less time'}"
        statement = f"the host takes {moved} over the same calls nearly everywhere, and the device waits for it"
        return [Change(OVERALL, (), statement, [], spill_ns=delta)]
    statement = (
        f"the device is idle for {'longer' if delta > 0 else 'less time'}, though no call of the host stands out"
    )
    return [Change("waiting", (), statement, [], spill_ns=delta)]
