"""Limits on graph files, far above real use, so that damage is refused before it costs time or memory."""

from pathlib import Path

from profwidgets.model.errors import ProfileError

MAX_DEPTH = 100  # protobuf's own default
MAX_TOKEN_BYTES = 64 << 10
"""For a name or a number. Weights are passed over, whatever their size."""


def too_deep(path: Path) -> ProfileError:
    return ProfileError(f"{path} is nested more than {MAX_DEPTH} levels deep, which no real graph is. Dump it again.")


def too_long(path: Path) -> ProfileError:
    return ProfileError(
        f"{path} has a name or number of more than {MAX_TOKEN_BYTES:,} bytes, which is past the limit for one token. "
        "Dump it again."
    )
