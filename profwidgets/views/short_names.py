"""Names in the room of a bar or a box."""

import re

from profwidgets.model.prose import cut, plain_name, shorten

# A namespace, a file and line before a function, or a class before its method.
_SCOPE = re.compile(r"^(?:void )?(?:(?:\w+|\(anonymous namespace\))::)+|^[^<:]*: |^[\w.()]+#(?=\D)")
_ROOM_FOR_BOTH_ENDS = 12  # letters; in fewer, neither end could be read


def without_scope(name: str) -> str:
    return _SCOPE.sub("", plain_name(name)) or name


def telling_part(name: str, letters: int) -> str:
    """Where a name does not fit, what it shares with its neighbours goes first: its scope, and then its middle."""
    name = plain_name(name)
    if len(name) <= letters:
        return name
    own = without_scope(name)
    return shorten(own, letters) if letters >= _ROOM_FOR_BOTH_ENDS else cut(own, letters)
