"""Work for a view that is done in a thread of its own. It computes, and never touches a widget."""

import time
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from threading import Thread
from typing import Any

from profwidgets.model.long_work import watcher


class _Stopped(BaseException):
    """Like an interrupt, it passes every handler of errors."""


class Work:
    """A call that begins when `start` or `run` says so. `stage` is the latest that it has told of itself."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[object, ...]) -> None:
        self.call = function, arguments
        self.stage, self.is_stopped = "", False
        self.outcome: futures.Future[Any] = futures.Future()
        self._began: float | None = None

    @property
    def is_done(self) -> bool:
        return self.outcome.done()

    @property
    def seconds(self) -> float:
        return 0.0 if self._began is None else time.monotonic() - self._began

    def start(self) -> None:
        if self._began is None and not self.is_stopped:
            self._began = time.monotonic()
            Thread(target=self._in_thread, name="profwidgets", daemon=True).start()

    def run(self) -> None:
        """Do it in this thread, where an interrupt ends it."""
        function, arguments = self.call
        try:
            self.outcome.set_result(function(*arguments))
        except Exception as error:
            self.outcome.set_exception(error)

    def stop(self) -> None:
        """It ends at its next checkpoint, and leaves nothing half made."""
        self.is_stopped = True

    def _in_thread(self) -> None:
        watcher.set(self._hear)
        with suppress(_Stopped):
            self.run()

    def _hear(self, stage: str) -> None:
        if self.is_stopped:
            raise _Stopped
        self.stage = stage or self.stage


class Agenda:
    """A view's latest work under each label. `lacking` has what was not there when the last drawing asked for it."""

    def __init__(self) -> None:
        self._works: dict[str, Work] = {}
        self.lacking: dict[str, Work] = {}

    @property
    def has_news(self) -> bool:
        return any(work.is_done for work in self.lacking.values())

    @property
    def is_running(self) -> bool:
        return not all(work.is_stopped for work in self.lacking.values())

    @contextmanager
    def drawing(self) -> Iterator[None]:
        """Work that the last drawing lacked, and that this one does not ask for, is stopped."""
        former, self.lacking = self.lacking, {}
        try:
            yield
        finally:
            for label, work in former.items():
                if label not in self.lacking and not work.is_done and self._works.get(label) is work:
                    self._works.pop(label).stop()

    def result(self, label: str, function: Callable[..., Any], arguments: tuple[object, ...], *, waits: bool) -> Any:
        """Return None if it is not there yet."""
        if label in self._works and self._works[label].call != (function, arguments):
            self._works.pop(label).stop()
        work = self._works.setdefault(label, Work(function, arguments))
        if waits and not work.is_done:
            work.run()
        if work.is_done:
            return work.outcome.result()
        self.lacking[label] = work
        return None

    def advance(self, seconds: float) -> None:
        """Start what is lacking, and give it so long to end."""
        for work in self.lacking.values():
            work.start()
        futures.wait([work.outcome for work in self.lacking.values()], seconds, futures.FIRST_COMPLETED)

    def stop(self) -> None:
        for work in self.lacking.values():
            work.stop()

    def resume(self) -> None:
        for label, work in self.lacking.items():
            if work.is_stopped:
                self._works[label] = self.lacking[label] = Work(*work.call)
