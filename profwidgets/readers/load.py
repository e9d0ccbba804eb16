"""The public way in."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral

from profwidgets.model import labels, prose, steps
from profwidgets.model.errors import ProfileError
from profwidgets.model.profile import Profile
from profwidgets.model.recording import Recording, combine
from profwidgets.readers import job
from profwidgets.readers.discover import Paths
from profwidgets.readers.workers import Executor


def load(
    path: Paths,
    *,
    ranks: int | Iterable[int] | None = None,
    cache: bool = True,
    executor: Executor | None = None,
    step_marks: str | re.Pattern[str] | None = None,
) -> Profile:
    """Read one run.

    Args:
        path: A file, a rank's folder, a folder of ranks, an archive of one, a glob, or a list of these.
        ranks: Read only these ranks.
        cache: Keep what was read in the user's cache folder, and use it while the files are unchanged.
        executor: A `concurrent.futures.Executor` or a `dask.distributed.Client` to read with, in place of
            this machine's cores.
        step_marks: A regular expression. The ranges whose name it finds are the steps, in place of `ProfilerStep#N`.

    Raises:
        ProfileError: Nothing can be read, or the files are of different runs. What was only left out is in
            the profile's `problems`, and is warned of once.
    """
    if not isinstance(path, os.PathLike | Iterable):
        raise TypeError(f"load takes a path, a glob or a list of them, not a {type(path).__name__}.")
    paths = path if isinstance(path, str | os.PathLike) else list(path)
    options = job.Options(_rank_set(ranks), compile_marks(step_marks), cache)
    with job.discovered(paths) as discovery:
        outcomes, problems = job.read_job(discovery, _by_rank, options, executor)
    parts = [part for outcome in outcomes.values() for part in outcome.result]
    parts = [part for part in parts if options.ranks is None or part.ranks[0] in options.ranks]
    profile = combine(sorted(parts, key=lambda part: (part.ranks, part.windows["step"].tolist())))
    if options.step_marks and not steps.is_mark(profile.events).any():
        ranges = profile.events["op_type"][labels.among(profile.events["kind"], "annotation")].astype(str)
        raise ProfileError(
            f"No range in {job.run_name(paths)} matches step_marks={options.step_marks.pattern!r}. "
            f"Its commonest ranges are: {', '.join(ranges.value_counts().index[:8]) or 'none'}."
        )
    job.warn_of(problems)
    name = job.run_name(paths) + (f" {prose.rank_words(profile.ranks)}" if options.ranks else "")
    return Profile(replace(profile, problems=tuple(problems)), name=name, code=_code(paths, options))


def _by_rank(recording: Recording) -> list[Recording]:
    return [recording.of_rank(rank) for rank in recording.ranks]


def _code(paths: Paths, options: job.Options) -> str:
    given = os.fspath(paths) if isinstance(paths, str | os.PathLike) else [os.fspath(path) for path in paths]
    ranks = f", ranks={sorted(map(int, options.ranks))}" if options.ranks else ""
    marks = f", step_marks={options.step_marks.pattern!r}" if options.step_marks else ""
    return f"pw.load({given!r}{ranks}{marks})"


def compile_marks(pattern: str | re.Pattern[str] | None) -> re.Pattern[str] | None:
    try:
        return None if pattern is None else re.compile(pattern)
    except re.error as error:
        raise ProfileError(
            f"step_marks={pattern!r} is no regular expression ({error}). Escape it with re.escape."
        ) from None


def _rank_set(ranks: int | Iterable[int] | None) -> frozenset[int] | None:
    if ranks is None:
        return None
    if not (wanted := frozenset(ranks if isinstance(ranks, Iterable) else [ranks])):
        raise ProfileError("`ranks` is empty. Name at least one rank, or leave it out to read all.")
    if not all(isinstance(rank, Integral) for rank in wanted):
        raise TypeError(f"ranks={ranks!r} is no number or list of numbers.")
    return wanted
