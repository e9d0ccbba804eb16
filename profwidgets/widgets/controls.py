"""ipywidgets controls, sized by their content so that a row of them wraps well."""

import re
from collections.abc import Iterable, Mapping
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


def _chosen(options: Options, value: Any) -> dict[str, Any]:
    values = list(options.values() if isinstance(options, Mapping) else options)
    if value is not None and value not in values:
        raise ValueError(f"{value!r} is not possible here. Choose from: {', '.join(map(repr, values))}.")
    return {"options": _pairs(options)} | ({} if value is None else {"value": value})


def dropdown(label: str, options: Options, value: Any = None) -> ipywidgets.Dropdown:
    return _fitted(ipywidgets.Dropdown(description=label, **_chosen(options, value), **_FIT))


def switch(options: Options, value: Any = None) -> ipywidgets.ToggleButtons:
    """A few choices side by side."""
    return ipywidgets.ToggleButtons(**_chosen(options, value), style={"button_width": "auto"}).add_class("pw-switch")


def tabs(options: Options, value: Any = None) -> ipywidgets.ToggleButtons:
    """Tabs whose content the caller builds when one is opened."""
    return ipywidgets.ToggleButtons(**_chosen(options, value), style={"button_width": "auto"}).add_class("pw-tabs")


def checkbox(label: str, value: bool = False) -> ipywidgets.Checkbox:
    return _fitted(ipywidgets.Checkbox(value, description=label, indent=False))


def button(label: str, tooltip: str = "") -> ipywidgets.Button:
    return _fitted(ipywidgets.Button(description=label, tooltip=tooltip or label))


def text_box(label: str, placeholder: str = "", width: str = "16em") -> ipywidgets.Text:
    """Its value changes on Enter, or when it loses the focus."""
    return _fitted(ipywidgets.Text(description=label, placeholder=placeholder, continuous_update=False, **_FIT), width)


def number_box(label: str, value: int, lowest: int, highest: int) -> ipywidgets.BoundedIntText:
    return _fitted(
        ipywidgets.BoundedIntText(value, min=lowest, max=max(highest, value), description=label, **_FIT), "7.5em"
    )


def parse_numbers(text: str, known: list[int]) -> list[int] | None:
    """Read `0-3, 7` as those of `known` that it names; None if `text` is blank."""
    chosen: set[int] = set()
    for part in filter(None, re.split(r"[,\s]+", re.sub(r"\s*[-–]\s*", "-", text))):
        bounds = re.fullmatch(r"(\d+)(?:-(\d+))?", part)
        found = [number for number in known if bounds and int(bounds[1]) <= number <= int(bounds[2] or bounds[1])]
        if not found:
            raise ValueError(f"{part!r} names none of {brief_list(known)}. Write numbers and ranges, such as 0-3, 7.")
        chosen.update(found)
    return sorted(chosen) or None
