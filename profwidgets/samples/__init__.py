"""Small real recordings, made by `scripts/record_samples.py`, so that everything runs with no file of one's own."""

from dataclasses import replace
from pathlib import Path

from profwidgets.model.errors import ProfileError
from profwidgets.model.profile import Profile
from profwidgets.readers.load import load

_FILES = {
    "before": "before.json.gz",
    "after": "after.json.gz",
    "cuda-before": "cuda-before.json.gz",
    "cuda-after": "cuda-after.json.gz",
    "slow-rank": "slow-rank",
    "graph": "graph/trace.json.gz",
    "execution-trace": "graph/operators.json.gz",
}
PROFILES = tuple(name for name in _FILES if name != "execution-trace")


def sample_path(name: str) -> Path:
    """Return where a sample is: any name of `sample`, or `execution-trace` for the operators of `graph`."""
    if name not in _FILES:
        raise ProfileError(f"There is no sample {name!r}. Choose from: {', '.join(_FILES)}.")
    return Path(__file__).parent / _FILES[name]


def sample(name: str) -> Profile:
    """Return a bundled recording of a small transformer in training.

    - `before` and `after`: on the CPU. `after` turns on attention dropout, which takes attention off its fused kernel.
    - `cuda-before` and `cuda-after`: on an H200. `cuda-after` has attention written out as single operations.
    - `slow-rank`: four gloo ranks, of which rank 2 has slow storage.
    - `graph`: the one step that goes with `sample_path("execution-trace")`.
    """
    return replace(load(sample_path(name), cache=False), name=name, code=f"pw.sample({name!r})")
