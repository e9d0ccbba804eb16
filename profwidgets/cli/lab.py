"""`profwidgets lab`: write a notebook for the given runs, and open JupyterLab with it running."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.resources import files
from itertools import count
from pathlib import Path

import nbformat

from profwidgets.cli.paths import sample_name
from profwidgets.readers.job import discovered
from profwidgets.samples import sample_path

_EXTENSION = "profwidgets-autorun"
_EVERYTHING = "## Everything else\nFindings, slow ranks, the timeline, fusion and what-if."


def open_lab(paths: list[str], jupyter_options: list[str]) -> int:
    notebook = write_notebook(paths or ["sample:before", "sample:after"], Path.cwd())
    print(f"Opening {notebook.name}", flush=True)
    as_root = ["--allow-root"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    with tempfile.TemporaryDirectory(prefix="profwidgets-") as extensions:
        _write_autorun(Path(extensions), notebook)
        command = [sys.executable, "-m", "jupyterlab", notebook.name, f"--LabApp.extra_labextensions_path={extensions}"]
        with subprocess.Popen([*command, *as_root, *jupyter_options]) as server:
            # Ctrl-C reaches JupyterLab too, which asks before it stops.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, lambda *_: server.terminate())
            return server.wait()


def write_notebook(paths: list[str], folder: Path) -> Path:
    """Write a new notebook, under a name that no file has."""
    opening = [_opening(path) for path in paths]
    markdown, code = nbformat.v4.new_markdown_cell, nbformat.v4.new_code_cell
    if len(opening) == 1:
        cells = [code(f"import profwidgets as pw\n\nprofile = {opening[0]}"), code("pw.explore(profile)")]
    else:
        cells = [
            code(
                f"import profwidgets as pw\n\nbase = {opening[0]}\ncandidate = {opening[1]}\n"
                "diff = pw.compare(base, candidate)"
            ),
            markdown("## What changed"),
            code("table = pw.ComparisonTable(diff)\ntable"),
            markdown("## How the durations are spread\nThe plot follows the row that is selected above."),
            code("plot = pw.QuantilePlot(diff)\ntable.link(plot)\nplot"),
            markdown(_EVERYTHING),
            code("pw.explore(base, candidate)"),
        ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    content = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    for number in count(1):
        path = folder / f"profwidgets-{number}.ipynb"
        with suppress(FileExistsError), path.open("x", encoding="utf-8") as file:
            nbformat.write(content, file)
            break
    return path


def _opening(path: str) -> str:
    """Return the code that opens `path`, having checked that there is a profile."""
    if name := sample_name(path):
        sample_path(name)
        return f"pw.sample({name!r})"
    with discovered(path):
        return f"pw.load({os.path.abspath(os.path.expanduser(path))!r})"


def _write_autorun(extensions: Path, notebook: Path) -> None:
    """JupyterLab has no option to run a notebook as it opens, so this server alone gets an extension that does."""
    static = extensions / _EXTENSION / "static"
    static.mkdir(parents=True)
    script = files("profwidgets.cli").joinpath("autorun.js").read_text(encoding="utf-8")
    (static / "entry.js").write_text(script.replace("NOTEBOOK_NAME", json.dumps(notebook.name)), encoding="utf-8")
    build = {"load": "static/entry.js", "extension": "./extension"}
    package = {"name": _EXTENSION, "version": "1.0.0", "jupyterlab": {"extension": True, "_build": build}}
    (static.parent / "package.json").write_text(json.dumps(package), encoding="utf-8")
