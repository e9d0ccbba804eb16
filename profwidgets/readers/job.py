"""Reading the sources of one job: in parallel, through the cache, and with a check that they are one run."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from profwidgets.model.errors import Problem, ProfileError, ProfileWarning
from profwidgets.model.prose import brief_list
from profwidgets.model.recording import Recording
from profwidgets.model.schema import NO_STEP
from profwidgets.readers import cache, workers
from profwidgets.readers.discover import Discovery, Paths
from profwidgets.readers.progress import Progress, ProgressBar
from profwidgets.readers.source import Source, read_source

Result = TypeVar("Result")

_WORTH_WORKERS_BYTES = 40 << 20
_PROBLEMS_IN_WARNING = 3
_PICK_ONE = "Load one of them by its own path, or pass a list or a glob of the files of one run."


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    """What became of one source: `result`, and enough to check the run: `steps` are ranks and steps."""

    result: Result
    steps: Sequence[tuple[int, int]]
    world_size: int | None
    problems: Sequence[Problem]


@dataclass(frozen=True)
class Options:
    ranks: frozenset[int] | None = None
    step_marks: re.Pattern[str] | None = None
    cache: bool = True


@contextmanager
def discovered(paths: Paths) -> Iterator[Discovery]:
    with Discovery() as discovery:
        try:
            discovery.add(paths)
            yield discovery
        except ProfileError as error:
            raise ProfileError(discovery.as_given(str(error))) from None


def read_job(
    discovery: Discovery, reduce: Callable[[Recording], Result], options: Options, executor: workers.Executor | None
) -> tuple[dict[Source, Outcome[Result]], list[Problem]]:
    """Read each source, apply `reduce` where it was read, and return the outcomes with all problems."""
    sources = [s for s in discovery.sources if options.ranks is None or s.rank is None or s.rank in options.ranks]
    outcomes: dict[Source, Outcome[Result]] = {}
    errors: list[tuple[Path, ProfileError]] = []
    tasks = [
        (source, replace(options, cache=options.cache and not discovery.is_temporary(source))) for source in sources
    ]
    for source, outcome in _run(tasks, reduce, executor):
        if isinstance(outcome, ProfileError):
            errors.append((source.path, outcome))
        elif options.ranks is None or any(rank in options.ranks for rank, _ in outcome.steps):
            outcomes[source] = outcome
    if errors and not outcomes:
        raise errors[0][1]
    for path, error in errors:
        discovery.note_unreadable(path, error)
    _check_ranks(discovery, outcomes.values(), options.ranks)
    _check_one_run(outcomes)
    if options.cache:
        cache.trim()
    problems = [*discovery.problems, *(problem for outcome in outcomes.values() for problem in outcome.problems)]
    return outcomes, [replace(p, file=discovery.as_given(p.file), what=discovery.as_given(p.what)) for p in problems]


def warn_of(problems: Sequence[Problem]) -> None:
    """Warn once, at the line that called the public function."""
    if problems:
        more = [f"… and {len(problems) - _PROBLEMS_IN_WARNING} more"] * (len(problems) > _PROBLEMS_IN_WARNING)
        lines = ["Part of the input was left out; see `.problems`.", *map(str, problems[:_PROBLEMS_IN_WARNING]), *more]
        warnings.warn("\n".join(lines), ProfileWarning, stacklevel=3)


def run_name(paths: Paths) -> str:
    """Return a short name for views: the last part of the path that is no glob and no fixed name."""
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    parts = Path(os.path.commonpath([os.path.abspath(path) for path in given])).parts
    fixed = re.compile(r"[*?]|^(ASCEND_PROFILER_OUTPUT|trace_view\.json|kernel_details\.csv|trace\.json(\.gz)?)$")
    name = next((part for part in reversed(parts) if not fixed.search(part)), "")
    return re.sub(r"(\.(pt|trace|json|gz|csv|db|zip|tar|tgz))+$", "", name)


def _run(
    tasks: list[tuple[Source, Options]], reduce: Callable[[Recording], Result], executor: workers.Executor | None
) -> Iterator[tuple[Source, Outcome[Result] | ProfileError]]:
    """Workers take whole sources where there are enough to go round, and else the pieces of each file."""
    by_source = len(tasks) > 1 and (executor is not None or len(tasks) >= workers.cores())
    if executor is None and sum(_text_bytes(*task) for task in tasks) >= _WORTH_WORKERS_BYTES * (1 + by_source):
        executor = workers.local_pool()
    with closing(ProgressBar(sum(source.size for source, _ in tasks))) as bar:
        read = partial(_outcome, reduce)
        if not (by_source and executor):
            read, executor = partial(read, executor=executor, progress=bar.advance), None
        done = 0
        for (source, _), outcome in workers.map_in_order(read, tasks, executor, ahead=len(tasks)):
            done += source.size
            bar.advance(done - bar.done)
            yield source, outcome


def _text_bytes(source: Source, options: Options) -> int:
    if options.cache and (entry := cache.entry_for(source, options.step_marks)) and os.path.exists(entry):
        return 0
    return source.text_bytes


def _outcome(
    reduce: Callable[[Recording], Result],
    task: tuple[Source, Options],
    executor: workers.Executor | None = None,
    progress: Progress = lambda _: None,
) -> Outcome[Result] | ProfileError:
    source, options = task
    entry = cache.entry_for(source, options.step_marks) if options.cache else None
    recording = cache.fetch(entry) if entry else None
    if recording is None:
        try:
            recording = read_source(source, options.step_marks, executor, progress)
        except ProfileError as error:
            return error
        if entry:
            cache.store(entry, recording)
    steps = list(zip(recording.windows["rank"].tolist(), recording.windows["step"].tolist(), strict=True))
    steps += [(rank, NO_STEP) for rank in set(recording.ranks).difference(rank for rank, _ in steps)]
    return Outcome(reduce(recording), steps, recording.setups[recording.ranks[0]].world_size, recording.problems)


def _check_ranks(discovery: Discovery, outcomes: Iterable[Outcome[Result]], wanted: frozenset[int] | None) -> None:
    found = {rank for outcome in outcomes for rank, _ in outcome.steps}
    if wanted is not None and (missing := sorted(wanted - found)):
        known = found | {source.default_rank if source.rank is None else source.rank for source in discovery.sources}
        raise ProfileError(
            f"No readable file has rank {brief_list(missing)}. Choose from: {brief_list(sorted(known))}."
        )


def _check_one_run(outcomes: dict[Source, Outcome[Result]]) -> None:
    sizes = {outcome.world_size: source.path for source, outcome in outcomes.items() if outcome.world_size}
    if len(sizes) > 1:
        listed = " and ".join(f"{path} ({size} ranks)" for size, path in list(sizes.items())[:2])
        raise ProfileError(f"{listed} have different world sizes, so they are different runs. {_PICK_ONE}")
    owners: dict[tuple[int, int], Path] = {}
    for source, outcome in outcomes.items():
        for rank, step in outcome.steps:
            if (other := owners.setdefault((rank, step), source.path)) != source.path:
                raise ProfileError(
                    f"{other} and {source.path} both hold step {step} of rank {rank}, "
                    f"so they are different runs. {_PICK_ONE}"
                )
