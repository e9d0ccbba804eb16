"""Names in the room of a bar or a box."""

import re

from profwidgets.model.prose import cut, plain_name

# A namespace, a file and line before a function, or a class before its method.
_SCOPE = re.compile(r"^(?:void )?(?:(?:\w+|\(anonymous namespace\))::)+|^[^<:]*: |^[\w.()]+#(?=\D)")


def without_scope(name: str) -> str:
    return _SCOPE.sub("", plain_name(name)) or name


def telling_part(name: str, letters: int) -> str:
    """Where a name does not fit, what it shares with its neighbours goes first."""
    name = plain_name(name)
    return name if len(name) <= letters else cut(without_scope(name), letters)
