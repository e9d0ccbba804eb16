"""A box that draws the shared state. Its controls change the state and nothing else, so no two can disagree."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import ipywidgets
import traitlets

from profwidgets.widgets.parts import Text, show
from profwidgets.widgets.state.store import Part, State, Store


class _Binding(NamedTuple):
    control: Any
    trait: str
    read: Callable[[], object]


class Panel(ipywidgets.VBox):  # type: ignore[misc]
    """A subclass makes its widgets once in `_build`, and fills them from `_state` in `_draw`."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._error, self._body = Text("error"), ipywidgets.VBox()
        self.children = [self._error, self._body]
        self._bindings: list[_Binding] = []
        self._drawn: State | None = None
        self._drawn_keys: dict[str, tuple[object, ...]] = {}
        self._failure: Exception | None = None
        self._is_awake, self._is_drawing, self._work_depth = True, False, 0
        self._build()
        store.watchers.append(self._follow_store)

    @property
    def _state(self) -> State:
        return self._store.state

    def _build(self) -> None:
        raise NotImplementedError

    def _draw(self) -> None:
        raise NotImplementedError

    def arrange(self, *parts: ipywidgets.Widget) -> None:
        self._body.children = parts

    def on(self, control: traitlets.HasTraits, action: Callable[[], object], trait: str = "value") -> None:
        """Run `action` whenever the control's value changes, unless drawing changed it."""
        act = self.guarded(action)
        control.observe(lambda _: self._is_drawing or act(), names=trait)

    def guarded(self, callback: Callable[..., object]) -> Callable[..., None]:
        """Wrap a callback. If it fails, the state and the controls go back, and the error is shown."""

        def run(*arguments: Any) -> None:
            with self._working():
                self._catch_up()
                before, had_failed = self._state, self._failure is not None
                try:
                    callback(*arguments)
                    if self._failure and not had_failed:
                        raise self._failure
                except Exception as error:
                    self._store.set(before)
                    self._redraw()
                    self._say_error(error)
                else:
                    self._settle()

        return run

    def close(self) -> None:
        if hasattr(self, "_store") and self._follow_store in self._store.watchers:
            self._store.watchers.remove(self._follow_store)
        self._is_awake = False  # the store may be in the middle of telling its watchers
        super().close()

    def _bind(
        self, control: Any, read: Callable[[], object], write: Callable[[Any], object] | None, trait: str = "value"
    ) -> None:
        """Keep a trait at what `read` takes from the state, and hand any other value that it gets to `write`."""
        self._bindings = [binding for binding in self._bindings if binding.control.comm is not None]
        self._bindings.append(_Binding(control, trait, read))
        if write:
            act = self.guarded(write)
            control.observe(lambda change: self._is_drawing or change.new == read() or act(change.new), names=trait)

    def _bind_field(self, control: Any, part: type[Part], field: str, trait: str = "value") -> None:
        def write(value: object) -> None:
            self._store.edit(part, **{field: value})

        self._bind(control, lambda: getattr(self._state.part(part), field), write, trait)

    def _is_new(self, name: str, *key: object) -> bool:
        """Tell whether what `name` is drawn from has changed, so that dear work is done only then."""
        is_new = self._drawn_keys.get(name) != key
        self._drawn_keys[name] = key
        return is_new

    def _follow_store(self) -> None:
        if self._is_awake:
            self._catch_up()

    def _catch_up(self) -> None:
        if self._drawn is not self._state:
            self._redraw()

    def _redraw(self) -> None:
        with self._working():
            self._drawn, self._failure, self._is_drawing = self._state, None, True
            try:
                self._draw()
            except Exception as error:
                self._failure = error
                self._drawn_keys.clear()
            finally:
                self._is_drawing = False
            # What was drawn before would pass for the answer to the new state.
            show(self._body, self._failure is None)
            self._settle()

    def _settle(self) -> None:
        """Bring the controls in line with the state, which also takes a refused entry out of its box."""
        self._say_error(self._failure)
        if self._failure is None and self._drawn is self._state:
            for control, trait, read in self._bindings:
                if control.comm is not None:
                    setattr(control, trait, read())

    def _say_error(self, error: Exception | None) -> None:
        if error is None:
            self._error.say()
        else:
            logging.getLogger("profwidgets").debug("A view failed", exc_info=error)
            self._error.say(str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}")

    @contextmanager
    def _working(self) -> Iterator[None]:
        self._work_depth += 1
        self.add_class("pw-busy")
        try:
            yield
        finally:
            self._work_depth -= 1
            if not self._work_depth:
                self.remove_class("pw-busy")
