"""Telling how far a slow read has come."""

import time
from collections.abc import Callable
from threading import Lock
from typing import Any

Progress = Callable[[int], object]
"""Told how many more bytes on disk have been read."""

_DELAY_SECONDS = 1  # a shorter wait needs no sign of life


class ProgressBar:
    """Appears after a second. Most reads end before that, and then do not pay for importing tqdm."""

    def __init__(self, total: int) -> None:
        self.total, self.done = total, 0
        self._due = time.monotonic() + _DELAY_SECONDS
        self._bar: Any = None
        self._lock = Lock()

    def advance(self, size: int) -> None:
        with self._lock:  # a reader may have threads
            self._advance(size)

    def _advance(self, size: int) -> None:
        self.done += size
        if self._bar is not None:
            self._bar.update(size)
        elif time.monotonic() >= self._due and self.done < self.total:
            from tqdm.auto import tqdm

            self._bar = tqdm(
                total=self.total, initial=self.done, desc="Reading", unit="B", unit_scale=True, leave=False
            )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
