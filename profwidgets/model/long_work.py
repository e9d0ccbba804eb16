"""What lets long work run beside the user's: it tells where it is, can be stopped, and is done only once."""

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from threading import Lock, RLock
from typing import Any, TypeVar
from weakref import WeakValueDictionary

Result = TypeVar("Result")

watcher: ContextVar[Callable[[str], None] | None] = ContextVar("watcher", default=None)
"""Hears of each checkpoint that this thread passes. It stops the work by raising."""

_locks: "WeakValueDictionary[tuple[int, Hashable], RLock]" = WeakValueDictionary()
_for_locks = Lock()


def checkpoint(stage: str = "") -> None:
    """Mark a place where work may end. `stage` says what comes next, if that is news."""
    if (hear := watcher.get()) is not None:
        hear(stage)


def once(known: dict[Any, Any], key: Hashable, make: Callable[[], Result]) -> Result:
    """Return `known[key]`, made if it is missing. A thread that asks meanwhile waits, and does not make it too."""
    if key not in known:
        with _for_locks:
            lock = _locks.setdefault((id(known), key), RLock())
        with lock:
            checkpoint()
            if key not in known:
                known[key] = make()
    found: Result = known[key]
    return found
