"""The folder layouts that Ascend's tools write."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from profwidgets.model.errors import ProfileError
from profwidgets.readers.ascend.sidecars import setting
from profwidgets.readers.source import Source
from profwidgets.readers.values import rank_number

OUTPUT = "ASCEND_PROFILER_OUTPUT"
_MSPROF_OUTPUT = "mindstudio_profiler_output"
_COMMUNICATION = ("communication.json", "communication_matrix.json")


def sort_out(folder: Path) -> tuple[list[Source], list[Path]]:
    """Return the recordings that `folder` holds in one of the layouts, and its children that may hold others."""
    children = sorted(folder.iterdir())
    if source := _framework_output(folder / OUTPUT if (folder / OUTPUT).is_dir() else folder):
        # The capture that the output was made from holds the same events again.
        own = (OUTPUT, "PROF_", "FRAMEWORK", *(path.name for path in source.files))
        return [source], [child for child in children if not child.name.startswith(own)]
    sources = _msprof_output(folder) or _timelines_of_2023(folder)
    return sources, [] if sources else children


def raw_capture_error(folder: Path) -> ProfileError | None:
    """Ask this of a folder in which no profile was found."""
    if (folder / "FRAMEWORK").is_dir():
        cure = f"python -c \"from torch_npu.profiler.profiler import analyse; analyse('{folder}')\""
    elif folder.name.startswith("PROF_") and any(folder.glob("*/data")):
        cure = f"msprof --export=on --output={folder}, then msprof --analyze=on --output={folder}"
    else:
        return None
    return ProfileError(
        f"{folder} is a raw Ascend capture that has not been analysed. Where CANN is installed, run: {cure}"
    )


def with_surroundings(source: Source) -> Source:
    """Give a file that was picked out of an output folder the rank of that folder."""
    folder = source.path.absolute().parent
    return replace(source, rank=_framework_rank(folder.parent)) if folder.name == OUTPUT else source


def device_of(source: Source) -> tuple[str, int] | None:
    """Return the host and device of an msprof recording that names no rank."""
    infos = _device_infos(source.path) if source.rank is None and source.path.is_dir() else []
    return (str(setting(infos[0], "hostUid")), _last_number(infos[0].parent.name)) if infos else None


def _existing(folder: Path, *names: str) -> tuple[Path, ...]:
    return tuple(path for name in names for path in sorted(folder.glob(name)) if path.is_file())


def _home_of(folder: Path, output_name: str) -> Path:
    """Return the folder above an output folder, which may be given as `.`; any other folder is its own home."""
    named = folder if folder.name else folder.absolute()
    return named.parent if named.name == output_name else folder


def _last_number(name: str) -> int:
    return int(re.findall(r"\d+", "0 " + name)[-1])


def _framework_rank(folder: Path) -> int | None:
    for info in _existing(folder, "profiler_info*.json"):
        named = rank_number(setting(info, "rank_id"))
        return rank_number(info.stem.rpartition("_")[2]) if named is None else named
    return None


def _framework_output(output: Path) -> Source | None:
    databases = _existing(output, "ascend_pytorch_profiler*.db", "ascend_mindspore_profiler*.db")
    traces, tables = (
        _existing(output, "trace_view.json", "trace_view.json.gz")[:1],
        _existing(output, "kernel_details.csv"),
    )
    if not (databases or traces or tables) or len(databases) > 1:  # several: ranks that someone gathered in one folder
        return None
    home = _home_of(output, OUTPUT)
    sidecars = _existing(home, "profiler_info*.json", "profiler_metadata.json")
    sidecars += _existing(output, "operator_memory.csv", *_COMMUNICATION, "analysis.db")
    return Source(home, databases[0] if databases else None, traces, tables, sidecars, _framework_rank(home))


def _newest_export(paths: Iterable[Path], stem: str) -> tuple[Path, ...]:
    """Each export writes all its slices again under a new stamp."""
    form = re.compile(rf"{stem}(?:_slice_(\d+))?_(\d{{14}})\.\w+")
    found = sorted((m[2], int(m[1] or 0), path) for path in paths if (m := form.fullmatch(path.name)))
    return tuple(path for stamp, _, path in found if stamp == found[-1][0])


def _device_infos(folder: Path) -> list[Path]:
    return [path for path in _existing(folder, "device_*/info.json.*") if path.suffix[1:].isdecimal()]


def _msprof_output(folder: Path) -> list[Source]:
    output = folder / _MSPROF_OUTPUT if (folder / _MSPROF_OUTPUT).is_dir() else folder
    databases = (
        _newest_export(_existing(folder, "msprof_*.db"), "msprof") if output != folder or _device_infos(folder) else ()
    )
    traces = _newest_export(_existing(output, "msprof_*.json"), "msprof")
    tables = _newest_export(_existing(output, "op_summary_*.csv"), "op_summary")
    if not (databases or traces or tables):
        return []
    home = _home_of(folder, _MSPROF_OUTPUT)
    rank = next((rank_number(setting(info, "rank_id")) for info in _device_infos(home)), None)
    sidecars = _existing(home / "analyze", *_COMMUNICATION)
    return [Source(home, databases[0] if databases else None, traces, tables, sidecars, rank)]


def _timelines_of_2023(folder: Path) -> list[Source]:
    """A file per iteration; the other files of the folder repeat parts of it."""
    timelines = folder / "timeline" if (folder / "timeline").is_dir() else folder
    found = [
        (path, m)
        for path in _existing(timelines, "msprof_*.json")
        if (m := re.fullmatch(r"msprof_(\d+)_\d+_\d+", path.stem))
    ]
    return [Source(path, traces=(path,), rank=int(name[1])) for path, name in found]
