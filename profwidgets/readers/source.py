"""One recording of one rank (or one file of merged ranks): its files, and how it is read."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from profwidgets.model.errors import Problem, ProfileError
from profwidgets.model.recording import Recording, combine
from profwidgets.readers import workers
from profwidgets.readers.ascend.database import read_database
from profwidgets.readers.ascend.kernel_table import read_kernel_tables
from profwidgets.readers.ascend.sidecars import add_sidecars
from profwidgets.readers.ascend.timeline import is_ascend, read_timeline
from profwidgets.readers.assemble import Reading, assemble
from profwidgets.readers.chrome.trace import read_trace
from profwidgets.readers.collector import collector_paused
from profwidgets.readers.kineto import read_kineto
from profwidgets.readers.progress import Progress

_TYPICAL_EXPANSION = 20


@dataclass(frozen=True)
class Source:
    """`database`, `traces` and `kernel_tables` are forms of the same events; the first that is readable is used.

    Attributes:
        rank: The rank that a header or an info file names.
        default_rank: The rank to assume if nothing inside the files names one.
    """

    path: Path
    database: Path | None = None
    traces: tuple[Path, ...] = ()
    kernel_tables: tuple[Path, ...] = ()
    sidecars: tuple[Path, ...] = ()
    rank: int | None = None
    default_rank: int = 0

    @property
    def files(self) -> tuple[Path, ...]:
        return (*filter(None, [self.database]), *self.traces, *self.kernel_tables, *self.sidecars)

    @property
    def size(self) -> int:
        """The bytes on disk of the form that is read first."""
        return sum(
            path.stat().st_size for path in ([self.database] if self.database else self.traces or self.kernel_tables)
        )

    @property
    def text_bytes(self) -> int:
        """A guess at how much there is to parse."""
        return self.size * (_TYPICAL_EXPANSION if self.path.suffix == ".gz" else 1)


@collector_paused()
def read_source(
    source: Source,
    step_marks: re.Pattern[str] | None = None,
    executor: workers.Executor | None = None,
    progress: Progress = lambda _: None,
) -> Recording:
    forms: list[Callable[[], Reading]] = []
    if database := source.database:
        forms.append(lambda: read_database(database))
    if source.traces:
        forms.append(lambda: _read_traces(source, executor, progress))
    if source.kernel_tables:
        forms.append(lambda: read_kernel_tables(source.kernel_tables))
    errors: list[ProfileError] = []
    for read in forms:
        try:
            reading = _not_empty(read(), source)
            break
        except ProfileError as error:
            errors.append(error)
    else:
        raise errors[0]
    reading.problems += [Problem(str(source.path), f"another form of the profile was read, since {e}") for e in errors]
    add_sidecars(reading, source.sidecars)
    if source.rank is not None:
        reading.rank = source.rank
    return combine(assemble(reading, default_rank=source.default_rank, step_marks=step_marks))


def _read_traces(source: Source, executor: workers.Executor | None, progress: Progress) -> Reading:
    trace = read_trace(source.traces, executor, progress)
    if not is_ascend(trace):
        return read_kineto(trace)
    try:
        table = read_kernel_tables(source.kernel_tables) if source.kernel_tables else None
    except ProfileError as error:
        table = None
        trace.problems.append(Problem(str(source.path), f"kernel types are taken from names, since {error}"))
    return read_timeline(trace, table)


def _not_empty(reading: Reading, source: Source) -> Reading:
    if reading.events.empty:
        causes = "".join(f" {problem}." for problem in reading.problems)
        raise ProfileError(
            f"{source.path} holds no timed events, so it is an empty or damaged profile, or none at all.{causes} "
            "Check that the profiler was running while the work was done."
        )
    return reading
