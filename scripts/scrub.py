"""Remove what identifies the recording machine from PyTorch's JSON, and compress it."""

import gzip
import json
import re
from pathlib import Path

# Whatever precedes the importable part of a source path.
_FOLDERS = re.compile(
    r"(?<![\w.])(?:/[\w.+-]+)*/(?:site-packages|dist-packages|python3\.\d+|scripts)/(?:site-packages/)?"
)
_MACHINE_KEYS = ("traceName", "host_name", "trace_id", "INFO", "WARNING")


def publish(recorded: Path, target: Path) -> None:
    """Write `recorded` to `target` as gzip, without host names and local paths."""
    # Kineto keeps `ts` under 2**43 µs, where a float still holds three decimals.
    document = json.loads(_FOLDERS.sub("", recorded.read_text(encoding="utf-8")))
    for key in _MACHINE_KEYS:
        document.pop(key, None)
    for device in document.get("deviceProperties", []):
        device.pop("uuid", None)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(gzip.compress(json.dumps(document, separators=(",", ":")).encode(), mtime=0))
