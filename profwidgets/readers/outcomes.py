"""Reading sources: in parallel, through the cache, and each reduced where it was read."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Generic, TypeVar

from profwidgets.meaning.roles import Role
from profwidgets.meaning.serving import batch_of
from profwidgets.model import labels, schema
from profwidgets.model.collector import collector_paused
from profwidgets.model.errors import Problem, ProfileError
from profwidgets.model.progress import ProgressBar
from profwidgets.model.recording import Recording, combine
from profwidgets.model.schema import NO_STEP
from profwidgets.model.steps import has_marks, is_mark
from profwidgets.readers import cache, workers
from profwidgets.readers.assemble import assemble
from profwidgets.readers.captures import CapturedGraph, captured_graphs, is_only_capture
from profwidgets.readers.checks.ranks import in_device_run
from profwidgets.readers.options import Options
from profwidgets.readers.reading import require_events
from profwidgets.readers.settle import replays
from profwidgets.readers.source import Effort, Source

Result = TypeVar("Result")
Task = tuple[Source, Options]

_WORTH_WORKERS_BYTES = 40 << 20  # less text is read before they have started
# A batch takes a worker about a second. Its one reduction is then a small part of that, and little is held at once.
_BATCH_SOURCES, _BATCH_BYTES = 64, 8 << 20


@dataclass(frozen=True)
class Reducer(Generic[Result]):
    """What is kept of a recording, worked out where it was read.

    On a small one that is nearly all fixed cost. So if it `joins_small_sources`, those are reduced as one recording.
    """

    reduce: Callable[[Recording], Result]
    joins_small_sources: bool = False


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    """What became of one source: `result`, and enough to check it against the rest of the run.

    Attributes:
        steps: Its ranks and steps.
        span: From the opening of its first step to the close of its last.
        phases: Those that a server's ranges give its steps.
        captured: The graphs that it captures. If it `is_only_capture`, it holds no step of the run.
        kinds_found: The patterns of `kinds` that a device event matches.
        sharers: Of how many sources together `result` is.
    """

    result: Result
    steps: list[tuple[int, int]]
    span: tuple[int, int]
    world_size: int | None
    profiler: str
    has_device_work: bool
    has_collectives: bool
    has_marks: bool
    has_replays: bool
    phases: frozenset[str]
    captured: tuple[CapturedGraph, ...]
    is_only_capture: bool
    kinds_found: frozenset[str]
    problems: tuple[Problem, ...]
    sharers: int = 1

    @property
    def ranks(self) -> set[int]:
        return {rank for rank, _ in self.steps}


def read_all(
    tasks: list[Task], reducer: Reducer[Result], executor: workers.Executor | None
) -> list[Outcome[Result] | ProfileError]:
    """Workers take whole sources where there are enough to go round, and else the pieces of each file."""
    batches = _batches(tasks) if reducer.joins_small_sources else [[task] for task in tasks]
    if executor is None and reducer.joins_small_sources and len(batches) > 1:
        executor = workers.local_pool()
    by_source = len(tasks) > 1 and (executor is not None or len(tasks) >= workers.cores())
    # A worker that reads whole sources must import all that we do.
    worth_bytes = 2 * _WORTH_WORKERS_BYTES if by_source else _WORTH_WORKERS_BYTES
    if executor is None and sum(_text_bytes(*task) for task in tasks) >= worth_bytes:
        executor = workers.local_pool()
    with ProgressBar("Reading", sum(source.size for source, _ in tasks)) as bar:
        read = partial(_answer, reducer.reduce, None)
        if not (by_source and executor):
            read, executor = partial(_answer, reducer.reduce, Effort(executor, bar.advance)), None
        outcomes, done = [], 0
        for batch, answer in workers.map_in_order(read, batches, executor, ahead=len(batches)):
            done += sum(source.size for source, _ in batch)
            bar.advance(done - bar.done)
            outcomes += answer.outcomes()
    return outcomes


def _batches(tasks: list[Task]) -> list[list[Task]]:
    batches: list[list[Task]] = []
    room = 0
    for source, options in tasks:
        size = source.text_bytes
        if not batches or size > room or len(batches[-1]) == _BATCH_SOURCES:
            batches.append([])
            room = _BATCH_BYTES
        batches[-1].append((source, options))
        room -= size
    return batches


def _text_bytes(source: Source, options: Options) -> int:
    entry = cache.entry_for(source, options)
    return 0 if entry and os.path.exists(entry) else source.text_bytes


@dataclass(frozen=True)
class _Answer(Generic[Result]):
    """What a worker sends back for a batch. Each of `results` travels once: an outcome has only its place there."""

    placed: list[Outcome[int] | ProfileError]
    results: list[Result]

    def outcomes(self) -> list[Outcome[Result] | ProfileError]:
        found: list[Outcome[Any] | ProfileError] = list(self.placed)
        return [replace(one, result=self.results[one.result]) if isinstance(one, Outcome) else one for one in found]


def _answer(reduce: Callable[[Recording], Result], effort: Effort | None, batch: list[Task]) -> _Answer[Result]:
    read: list[Outcome[Any] | ProfileError] = [_outcome(source, options, effort) for source, options in batch]
    joined = _joinable([one.result for one in read if isinstance(one, Outcome)])
    places = {recording: place for place, recordings in enumerate(joined) for recording in recordings}
    for turn, one in enumerate(read):
        if isinstance(one, Outcome):
            read[turn] = replace(one, result=places[one.result], sharers=len(joined[places[one.result]]))
    return _Answer(read, [reduce(combine(recordings)) for recordings in joined])


def _joinable(recordings: list[Recording]) -> list[list[Recording]]:
    """Recordings that share a rank may be of different runs, and those with no device work are counted otherwise."""
    recordings = sorted(recordings, key=lambda recording: recording.ranks)
    if recordings and all(
        one.ranks[-1] < later.ranks[0] and one.has_device_work == later.has_device_work
        for one, later in pairwise(recordings)
    ):
        return [recordings]
    return [[recording] for recording in recordings]


def _outcome(source: Source, options: Options, effort: Effort | None) -> Outcome[Recording] | ProfileError:
    entry = cache.entry_for(source, options)
    recording = cache.fetch(entry) if entry else None
    if recording is None:
        try:
            recording = read_source(source, options, effort or Effort())
        except ProfileError as error:
            return error
        if entry:
            cache.store(entry, recording)
    if recording.has_device_work or options.in_device_run:
        recording = in_device_run(recording, str(source.path))
    captured = captured_graphs(recording)
    recording = replays.with_operators(recording, (*captured, *options.captured), str(source.path))
    events, windows = recording.events, recording.windows
    steps = list(zip(windows["rank"].tolist(), windows["step"].tolist(), strict=True))
    steps += [(rank, NO_STEP) for rank in set(recording.ranks).difference(windows["rank"].tolist())]
    on_device = events["name"][labels.among(events["side"], "device")].unique().tolist() if options.kinds else []
    return Outcome(
        recording,
        steps,
        (int(windows["start_ns"].min()), int(windows["end_ns"].max())) if len(windows) else (0, 0),
        recording.setups[recording.ranks[0]].world_size,
        recording.setups[recording.ranks[0]].profiler,
        recording.has_device_work,
        bool(labels.among(events["kind"], "collective").any()),
        has_marks(events),
        bool(schema.has_role(events, Role.GRAPH_LAUNCH).any()),
        frozenset(batch.phase for name in events["name"][is_mark(events)].unique() if (batch := batch_of(name))),
        captured,
        is_only_capture(recording, captured),
        frozenset(pattern.pattern for pattern, _ in options.kinds if any(map(pattern.search, on_device))),
        (*source.problems, *recording.problems),
    )


@collector_paused()
def read_source(source: Source, options: Options, effort: Effort) -> Recording:
    recordings = []
    for reading in source.read(source, effort):
        known = (reading.rank,) if reading.is_settled else (source.rank, reading.rank, source.named_rank)
        reading.rank = next((rank for rank in known if rank is not None), None)
        recordings += assemble(require_events(reading, source.path), str(source.path), options)
    return combine(recordings)
