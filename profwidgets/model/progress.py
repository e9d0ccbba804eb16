"""Telling whoever waits, in a notebook or at a terminal, that long work goes on. A log gets nothing."""

import sys
from collections.abc import Callable
from threading import Event, Lock, Thread
from typing import Any

from profwidgets.model.long_work import watcher

Progress = Callable[[int], object]
"""Told how many more bytes on disk have been read."""

_DELAY_SECONDS = 1  # a shorter wait needs no sign of life
_REDRAW_SECONDS = 0.2  # looks fluent, and costs nothing


def is_watched() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") or (sys.stderr is not None and sys.stderr.isatty())


class ProgressBar:
    """Shows, within a `with` block, the share of `total_bytes` that is done; or without them, the time so far.

    It appears after a second, so most work does not pay for importing tqdm. A thread of its own draws it, since
    a worker that reads a large rank has nothing to tell until it is done.
    """

    def __init__(self, label: str, total_bytes: int | None = None) -> None:
        self.done = 0
        self._label, self._stage, self._total = label, "", total_bytes
        self._lock, self._has_ended = Lock(), Event()
        self._painter = Thread(target=self._draw, daemon=True)

    def __enter__(self) -> "ProgressBar":
        if is_watched() and (self._total or watcher.get() is None):  # work within work needs no clock of its own
            self._listening = watcher.set(watcher.get() or self._hear)
            self._painter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended.set()
        if self._painter.ident is not None:
            watcher.reset(self._listening)
            self._painter.join()

    def advance(self, size: int) -> None:
        with self._lock:  # a reader may have threads
            self.done += size

    def _hear(self, stage: str) -> None:
        self._stage = stage or self._stage

    def _draw(self) -> None:
        if self._has_ended.wait(_DELAY_SECONDS):
            return
        from tqdm.auto import tqdm

        looks: dict[str, Any] = {"unit": "B", "unit_scale": True} if self._total else {"bar_format": "{desc} {elapsed}"}
        with tqdm(desc=self._label, total=self._total, initial=self.done, leave=False, miniters=0, **looks) as bar:
            while not self._has_ended.wait(_REDRAW_SECONDS):
                bar.set_description_str(f"{self._label}: {self._stage}" if self._stage else self._label, refresh=False)
                bar.update(self.done - bar.n)
            bar.total = None  # in a notebook, a bar that ends short of its total would turn red and stay
