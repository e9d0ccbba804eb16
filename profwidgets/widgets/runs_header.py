"""The top of a view of whole runs: the answer, the warnings, and the choice of ranks and steps."""

from collections.abc import Sequence
from typing import Any

import ipywidgets
import traitlets

from profwidgets.analysis.breakdown import describe_run, has_times
from profwidgets.analysis.comparison import Comparison
from profwidgets.analysis.comparison.timing import RUNS
from profwidgets.analysis.comparison.wording import describe_steps
from profwidgets.model.profile import Profile
from profwidgets.model.prose import brief_list, distinct_names
from profwidgets.widgets import controls
from profwidgets.widgets.base import Text, View, problem_lines, row, show


class RunsHeader(ipywidgets.VBox):  # type: ignore[misc]
    """Observe `revision`, which rises whenever another choice is made.

    Attributes:
        chosen: Each profile with its chosen ranks and steps.
        comparison: The first of them against the candidate; None if there is only one.
    """

    revision = traitlets.Int(0)

    def __init__(self, owner: View, profiles: Sequence[Profile], comparison: Comparison | None) -> None:
        self.chosen, self.comparison, self.names = (
            list(profiles),
            comparison,
            distinct_names([p.name for p in profiles]),
        )
        self._profiles, self._is_filling = list(profiles), False
        self._headline, self._detail, self._warnings = Text("headline"), Text("note"), Text("warning")
        self.candidate = controls.dropdown("Candidate", {name: run for run, name in enumerate(self.names) if run})
        self._ranks = [controls.text_box("ranks", f"all: {brief_list(p.ranks)}", "13em") for p in profiles]
        self._steps = [controls.text_box("steps", f"all: {brief_list(p.steps)}", "19em") for p in profiles]
        self._drop = controls.button("Leave out the outlier steps")
        choose = ipywidgets.ToggleButton(description="Ranks and steps", layout={"width": "auto"})
        lines = zip(self._ranks, self._steps, self.names, strict=True)
        boxes = ipywidgets.VBox([row(ranks, steps, Text("note", name)) for ranks, steps, name in lines])
        super().__init__([self._headline, self._detail, self._warnings, row(self.candidate, choose, self._drop), boxes])
        for control in (self.candidate, *self._ranks, *self._steps):
            owner.on(control, self._choose)
        owner.on(choose, lambda: show(boxes, choose.value))
        self._drop.on_click(owner.guarded(lambda _: self._drop_outliers()))
        show(boxes, False)
        show(self.candidate, len(profiles) > 2)
        self._describe()

    @property
    def headline(self) -> str:
        return self.comparison.summary if self.comparison else describe_run(self.chosen[0])

    def _choose(self) -> None:
        if self._is_filling:
            return
        self.chosen = [
            p.select(controls.parse_numbers(ranks.value, p.ranks), controls.parse_numbers(steps.value, p.steps))
            for p, ranks, steps in zip(self._profiles, self._ranks, self._steps, strict=True)
        ]
        if self.comparison:
            options: dict[str, Any] = {key: getattr(self.comparison, key) for key in ("name_map", "match_shapes")}
            self.comparison = Comparison(self.chosen[0], self.chosen[self.candidate.value], **options)
        self._describe()
        self.revision += 1

    def _drop_outliers(self) -> None:
        assert self.comparison
        outliers, self._is_filling = self.comparison.outliers, True
        for role, run in zip(RUNS, (0, self.candidate.value), strict=True):
            if dropped := set(outliers["step"][outliers["run"] == role]):
                self._steps[run].value = brief_list(sorted(set(self.chosen[run].steps) - dropped), most=None)
        self._is_filling = False
        self._choose()

    def _describe(self) -> None:
        self._headline.say(self.headline)
        self._warnings.say(*self.comparison.warnings if self.comparison else problem_lines(self.chosen))
        show(self._drop, bool(self.comparison and len(self.comparison.outliers)))
        details = []
        if self.comparison and all(map(has_times, self.chosen)):
            details.append(
                describe_steps(self.comparison.overview.iloc[0], self.names[0], self.names[self.candidate.value])
            )
        for name, given, chosen in zip(self.names, self._profiles, self.chosen, strict=True):
            if chosen is not given:
                details.append(
                    f"Of {name}, only ranks {brief_list(chosen.ranks)} and steps {brief_list(chosen.steps)} count."
                )
        self._detail.say(*details)
