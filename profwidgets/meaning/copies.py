"""What the names of copies say."""

import re

_DIRECTIONS = {
    "host_to_device": "htod|htoa|h2d|m2d|hosttodevice",
    "device_to_host": "dtoh|atoh|d2h|d2m|devicetohost",
    "peer_to_peer": "ptop|p2p",
    "device_to_device": "dtod|dtoa|atod|d2d|devicetodevice",
    "host_to_host": "htoh|h2h|hosttohost",
    "memset": "memset|fillbuffer|fillimage",
}


def copy_direction(name: str) -> str:
    """Return `host_to_device`, `memset`… or the empty text."""
    letters = re.sub(r"[^a-z\d]", "", name.partition("(")[0].lower())
    return next((direction for direction, spellings in _DIRECTIONS.items() if re.search(spellings, letters)), "")
