"""Choosing the ranks and steps of each run."""

from collections.abc import Callable, Sequence

import ipywidgets

from profwidgets.model.markup import brief_list
from profwidgets.model.profile import Profile
from profwidgets.widgets import controls
from profwidgets.widgets.base import Text, View, row


class RunFilter(ipywidgets.VBox):  # type: ignore[misc]
    """A line per run with boxes for its ranks and steps. `on_change` is called when one is edited."""

    def __init__(
        self, owner: View, profiles: Sequence[Profile], names: Sequence[str], on_change: Callable[[], object]
    ) -> None:
        self._profiles, self._on_change, self._is_filling = profiles, on_change, False
        self._ranks = [controls.text_box("ranks", f"all: {brief_list(p.ranks)}", "13em") for p in profiles]
        self._steps = [controls.text_box("steps", f"all: {brief_list(p.steps)}", "19em") for p in profiles]
        for box in (*self._ranks, *self._steps):
            owner.on(box, lambda: self._is_filling or on_change())
        super().__init__(
            [
                row(ranks, steps, Text("note", name))
                for name, ranks, steps in zip(names, self._ranks, self._steps, strict=True)
            ]
        )

    def selected(self) -> list[Profile]:
        return [
            profile.select(
                controls.parse_numbers(ranks.value, profile.ranks), controls.parse_numbers(steps.value, profile.steps)
            )
            for profile, ranks, steps in zip(self._profiles, self._ranks, self._steps, strict=True)
        ]

    def drop_steps(self, steps_by_run: dict[int, list[int]]) -> None:
        selected, self._is_filling = self.selected(), True
        for run, dropped in steps_by_run.items():
            self._steps[run].value = brief_list(
                [step for step in selected[run].steps if step not in dropped], most=None
            )
        self._is_filling = False
        self._on_change()
