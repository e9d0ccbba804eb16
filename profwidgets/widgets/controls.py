"""ipywidgets controls, sized by their content so that a row of them wraps well."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import ipywidgets

from profwidgets.model.prose import brief_list

Options = Iterable[Any] | Mapping[str, Any]
"""Values, or a mapping from label to value."""

_FIT = {"style": {"description_width": "initial"}}


def _fitted(control: ipywidgets.Widget, width: str = "auto") -> Any:
    control.layout.width = width
    return control


def _pairs(options: Options) -> list[Any]:
    return list(options.items() if isinstance(options, Mapping) else options)


def require_choice(value: Any, options: Options) -> None:
    values = list(options.values() if isinstance(options, Mapping) else options)
    if value not in values:
        raise ValueError(f"{value!r} is not possible here. Choose from: {', '.join(map(repr, values))}.")


def dropdown(label: str, options: Options = ()) -> ipywidgets.Dropdown:
    return _fitted(ipywidgets.Dropdown(description=label, options=_pairs(options), **_FIT))


def switch(options: Options = ()) -> ipywidgets.ToggleButtons:
    """A few choices side by side."""
    return ipywidgets.ToggleButtons(options=_pairs(options), style={"button_width": "auto"}).add_class("pw-switch")


def tabs(options: Options = ()) -> ipywidgets.ToggleButtons:
    """Tabs whose content the caller draws when one is opened."""
    return ipywidgets.ToggleButtons(options=_pairs(options), style={"button_width": "auto"}).add_class("pw-tabs")


def checkbox(label: str) -> ipywidgets.Checkbox:
    return _fitted(ipywidgets.Checkbox(description=label, indent=False))


def button(label: str, action: Callable[[], object], tooltip: str = "", *, repeats: bool = False) -> ipywidgets.Button:
    """A double-click acts once, unless the button `repeats`, as one that steps onwards does."""
    made = _fitted(ipywidgets.Button(description=label, tooltip=tooltip or label))
    made.on_click(lambda _: action())
    return made if repeats else made.add_class("pw-once")


def offer(control: ipywidgets.Dropdown | ipywidgets.ToggleButtons, options: Options) -> None:
    """Give a control other options. Setting the same ones again would reset its choice."""
    if list(control.options) != _pairs(options):
        control.options = _pairs(options)


def text_box(label: str, placeholder: str = "", width: str = "16em") -> ipywidgets.Text:
    """Its value changes on Enter, or when it loses the focus."""
    return _fitted(ipywidgets.Text(description=label, placeholder=placeholder, continuous_update=False, **_FIT), width)


def count_box(label: str) -> ipywidgets.IntText:
    return _fitted(ipywidgets.IntText(description=label, **_FIT), "7.5em")


def slider(label: str) -> ipywidgets.IntSlider:
    """Its value changes when it is let go."""
    return _fitted(ipywidgets.IntSlider(1, 1, 1, description=label, continuous_update=False, **_FIT), "22em")


def numbers_text(numbers: Iterable[int] | None) -> str:
    """The opposite of `parse_numbers`."""
    return "" if numbers is None else brief_list(list(numbers), most=None)


def parse_numbers(text: str, known: list[int]) -> tuple[int, ...] | None:
    """Read `0-3, 7` as those of `known` that it names; None if `text` is blank."""
    chosen: set[int] = set()
    for part in filter(None, re.split(r"[,\s]+", re.sub(r"\s*[-–]\s*", "-", text))):
        bounds = re.fullmatch(r"(\d+)(?:-(\d+))?", part)
        found = [number for number in known if bounds and int(bounds[1]) <= number <= int(bounds[2] or bounds[1])]
        if not found:
            raise ValueError(f"{part!r} names none of {brief_list(known)}. Write numbers and ranges, such as 0-3, 7.")
        chosen.update(found)
    return tuple(sorted(chosen)) or None
