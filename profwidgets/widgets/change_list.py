"""The changes of a what-if scenario, a line each, and the controls that add one."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import ipywidgets

from profwidgets.analysis.fusion import fuse, infer_graph
from profwidgets.analysis.prediction import (
    EvenRanks,
    Fuse,
    OverlapCommunication,
    RemoveLaunchOverhead,
    Scale,
    scenarios,
)
from profwidgets.analysis.prediction.predict import Change
from profwidgets.model import prose
from profwidgets.model.profile import Profile
from profwidgets.widgets import controls
from profwidgets.widgets.base import Text, View, show

_CAPTIONS = {
    RemoveLaunchOverhead: "remove launch overhead",
    Fuse: "fuse elementwise chains",
    OverlapCommunication: "overlap communication (upper bound)",
    EvenRanks: "even out slow ranks",
}
_USUAL_LARGEST_FACTOR = 2.0


def caption(change: Change) -> str:
    if isinstance(change, Scale):
        return f"{scenarios.subject(change)} × {change.factor:g}"
    return _CAPTIONS.get(type(change), "kernel times of another profile")


def largest_factor(scale: Scale) -> float:
    return max(_USUAL_LARGEST_FACTOR, scale.factor)


class ChangeLine(ipywidgets.HBox):  # type: ignore[misc]
    """One change, with a slider if it has a factor."""

    def __init__(self, view: View, change: Change, edit: Callable[["ChangeLine", Change | None], None]) -> None:
        self.change = change
        remove = controls.button("✕", "Remove this change").add_class("pw-quiet-button")
        remove.on_click(view.guarded(lambda _: edit(self, None)))
        text = scenarios.subject(change) if isinstance(change, Scale) else caption(change)
        name = Text("change", prose.shorten(text, 60))
        name.layout.width = "17em" if isinstance(change, Scale) else "auto"
        super().__init__([remove, name])
        self.add_class("pw-row")
        if isinstance(change, Scale):
            self.slider = ipywidgets.FloatSlider(
                change.factor,
                min=0,
                max=largest_factor(change),
                step=0.05,
                description="factor",
                style={"description_width": "initial"},
                layout={"flex": "1 1 14em", "max_width": "32em"},
            )
            view.on(self.slider, lambda: self._slide(edit))
            self.children = [remove, name, self.slider]

    def _slide(self, edit: Callable[["ChangeLine", Change | None], None]) -> None:
        if isinstance(self.change, Scale) and self.slider.value != self.change.factor:
            edit(self, replace(self.change, factor=round(self.slider.value, 6)))

    def take(self, change: Change) -> bool:
        """Show `change` here if it differs in no more than its factor."""
        if isinstance(change, Scale) and isinstance(self.change, Scale):
            if replace(change, factor=self.change.factor) != self.change:
                return False
            self.change = change
            self.slider.max = max(self.slider.max, change.factor)
            self.slider.value = change.factor
        return change is self.change


class ChangePicker(ipywidgets.HBox):  # type: ignore[misc]
    """A menu of the changes that suit a profile, and a box for any other name."""

    def __init__(self, view: View, profile: Profile, add: Callable[[Change], None]) -> None:
        self._profile, self._add = profile, add
        self.scalable = {scenarios.subject(scale): scale for scale in scenarios.scalable(profile)}
        has_collectives = "all collectives" in self.scalable
        offered = {
            RemoveLaunchOverhead: bool((profile.recording.events["launcher"] >= 0).any()),
            Fuse: "all kernels" in self.scalable,
            OverlapCommunication: has_collectives,
            EvenRanks: has_collectives and len(profile.ranks) > 1,
        }
        # With None for its value, the prompt would count as no choice, and the menu would be blank.
        options: dict[str, object] = {"Add a change…": ""}
        options |= {_CAPTIONS[kind].capitalize(): kind for kind, suits in offered.items() if suits}
        options |= {f"Scale {prose.shorten(name, 60)}": scale for name, scale in self.scalable.items()}
        self._menu = controls.dropdown("", options)
        self._menu.layout.max_width = "20em"
        self._name = controls.text_box("or by name", "regular expression", "18em")
        self._ranks = controls.text_box("on ranks", "all", "11em")
        show(self._ranks, len(profile.ranks) > 1)
        view.on(self._menu, self._pick)
        view.on(self._name, self._search)
        super().__init__([self._menu, self._name, self._ranks])
        self.add_class("pw-row")

    @cached_property
    def _fuse(self) -> Fuse:
        return Fuse(fuse(infer_graph(self._profile)))

    def _pick(self) -> None:
        choice, self._menu.value = self._menu.value, ""
        if isinstance(choice, Scale):
            self._add_scale(choice)
        elif choice:
            self._add(self._fuse if choice is Fuse else choice())

    def _search(self) -> None:
        if self._name.value:
            self._add_scale(Scale(1, name=self._name.value))
            self._name.value = ""

    def _add_scale(self, scale: Scale) -> None:
        ranks = controls.parse_numbers(self._ranks.value, self._profile.ranks)
        self._add(replace(scale, factor=0.5, ranks=None if ranks is None else tuple(ranks)))
