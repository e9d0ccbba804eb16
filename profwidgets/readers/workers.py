"""Running one function over many items on every core, or on the caller's executor."""

import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WORKERS = 16  # with more, the one process that gathers their results is the limit
_IDLE_SECONDS = 20  # long enough to load the second run of a pair


class Executor(Protocol):
    """What a `concurrent.futures.Executor` and a `dask.distributed.Client` have in common."""

    def submit(self, function: Callable[..., Any], /, *args: Any) -> Any: ...


def cores() -> int:
    import loky

    return min(int(loky.cpu_count()), _MOST_WORKERS)


def local_pool() -> Executor | None:
    """Return this machine's worker processes, or None where they would not help or may not be started.

    loky starts workers without importing `__main__`, so notebooks and unguarded scripts work on every system.
    """
    if cores() < 2 or multiprocessing.current_process().daemon:
        return None
    import loky

    # Workers that were started in another folder would read other files under the same relative paths.
    pool: Executor = loky.get_reusable_executor(
        max_workers=cores(), timeout=_IDLE_SECONDS, initializer=os.chdir, initargs=(os.getcwd(),)
    )
    return pool


def map_in_order(
    function: Callable[[Item], Result], items: Iterable[Item], executor: Executor | None, *, ahead: int = 0
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result.

    At most `ahead` are under way, by default two a core, which bounds memory and an interrupt's wait.
    """
    if executor is None:
        yield from ((item, function(item)) for item in items)
        return
    running: deque[tuple[Item, Any]] = deque()
    ahead = ahead or 2 * cores()
    try:
        for item in items:
            running.append((item, executor.submit(function, item)))
            if len(running) >= ahead:
                yield running[0][0], running.popleft()[1].result()
        while running:
            yield running[0][0], running.popleft()[1].result()
    finally:
        for _, future in running:
            future.cancel()
