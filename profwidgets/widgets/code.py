"""The Python that reproduces a view."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from profwidgets.model.profile import Profile

if TYPE_CHECKING:
    from profwidgets.surveying import Survey


def python_for(profiles: Sequence["Profile | Survey"], view: Callable[[str], str]) -> str:
    """Return the lines that open `profiles`, and then `view` of their variable names joined by commas."""
    names = {1: ["profile"], 2: ["base", "candidate"]}.get(len(profiles)) or [f"run{n}" for n in range(len(profiles))]
    opening = [f"{name} = {p.code or f'...  # {p.name!r}'}" for name, p in zip(names, profiles, strict=True)]
    lines = view(", ".join(names))
    if len(profiles) == 1 and profiles[0].code:  # what was made from the profile need not load it again
        lines = lines.replace(profiles[0].code, names[0])
    return "\n".join(["import profwidgets as pw", "", *opening, lines])
