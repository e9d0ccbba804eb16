"""Where the explorer starts when it is given no profile: the samples, a path or an upload."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ipywidgets

from profwidgets.model.errors import ProfileWarning
from profwidgets.model.profile import Profile
from profwidgets.readers.load import load
from profwidgets.samples import sample
from profwidgets.widgets import controls
from profwidgets.widgets.base import Text, View, row
from profwidgets.widgets.upload import Upload

_SAMPLES = {
    "A regression on the CPU": ("before", "after"),
    "A regression on a GPU": ("cuda-before", "cuda-after"),
    "A slow rank": ("slow-rank",),
}


class Opener(ipywidgets.VBox):  # type: ignore[misc]
    def __init__(self, owner: View, on_open: Callable[[list[Profile]], object]) -> None:
        self._on_open = on_open
        self._paths = [
            controls.text_box("", hint, "34em")
            for hint in ("Base: a file, folder or glob", "Candidate, if you have one")
        ]
        self._progress = ipywidgets.Output()
        samples = [controls.button(label) for label in _SAMPLES]
        for button in samples:
            button.on_click(owner.guarded(lambda clicked: on_open(list(map(sample, _SAMPLES[clicked.description])))))
        start = controls.button("Open")
        start.on_click(owner.guarded(lambda _: self._open_paths()))
        super().__init__(
            [
                Text("headline", "Open a profile"),
                Text("note", "Give one run to explore, or two to compare. To upload a folder, zip it first."),
                *(row(box, Upload(partial(_fill, box))) for box in self._paths),
                row(start),
                self._progress,
                Text("subheading", "Or try a sample"),
                row(*samples),
            ]
        )

    def _open_paths(self) -> None:
        if not (paths := [box.value.strip().strip("'\"") for box in self._paths if box.value.strip()]):
            raise ValueError("Type a path or upload a file first.")
        profiles: list[Profile] = []
        with self._progress, warnings.catch_warnings():
            warnings.simplefilter("ignore", ProfileWarning)  # the explorer shows the problems itself
            try:
                profiles = [load(path) for path in paths]
            except Exception as error:  # an Output would swallow it
                failure = error
        self._progress.clear_output()
        if not profiles:
            raise failure
        self._on_open(profiles)


def _fill(box: ipywidgets.Text, path: Path) -> None:
    box.value = str(path)
