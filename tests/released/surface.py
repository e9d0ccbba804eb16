"""All that a program can rely on, as a set of plain facts.

To add a release, check it out and run, with that checkout first on the path:

    python tests/released/surface.py > tests/released/COMMIT/surface.txt
"""

import contextlib
import inspect
import io
import json
import re
import tempfile
import warnings
from pathlib import Path

import pandas as pd

import profwidgets as pw
from profwidgets.cli import main

# The other members of a profile are documented as private.
PROFILE_MEMBERS = ("events", "ranks", "steps", "problems", "name", "assumptions", "select")
TIMING_TABLES = ("kernels", "operators", "communication")


def facts():
    with warnings.catch_warnings(), tempfile.TemporaryDirectory() as folder:
        warnings.simplefilter("ignore", pw.ProfileWarning)
        return {*_names(), *_objects(Path(folder)), *_results(), *_flags(), *_reports(Path(folder))}


def _names():
    for name in pw.__all__:
        value = getattr(pw, name)
        yield f"name {name}"
        if inspect.isclass(value) and issubclass(value, BaseException):
            yield from (f"error {name} is a {base.__name__}" for base in value.__mro__[1:-1])
        elif callable(value) and value not in (pw.Profile, pw.Survey, pw.Fusion):  # only the package makes these
            yield from _arguments(name, value)
    yield from (f"fusible {op_type}" for op_type in pw.FUSIBLE_TYPES)


def _arguments(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.VAR_POSITIONAL):
            yield f"argument {name}: {parameter.name} at {place}"
        yield f"argument {name}: {parameter.name}"
        if parameter.default is not parameter.empty:
            yield f"argument {name}: {parameter.name}={parameter.default!r}"
    parameters = inspect.signature(function).parameters.values()
    needed = [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    yield f"argument {name} needs only: {', '.join(needed)}"


def _objects(folder):
    base, candidate, job = (pw.sample(name) for name in ("cuda-before", "cuda-after", "slow-rank"))
    fusion = pw.fuse(pw.infer_graph(base))
    cut = folder / "cut.json.gz"
    cut.write_bytes(pw.sample_path("before").read_bytes()[:100_000])
    objects = [
        pw.compare(base, candidate),
        pw.survey(pw.sample_path("slow-rank")),
        fusion,
        fusion.graph,
        pw.load(cut, cache=False).problems[0],
        pw.MergeError(""),
        pw.Scale(1),
        pw.EvenRanks(),
        pw.Fuse(fusion),
        pw.KernelTimesFrom(candidate),
        pw.explore(base, candidate),
        pw.ComparisonTable(base, candidate),
        pw.QuantilePlot(base),
        pw.RankMap(job),
        pw.Timeline(job),
        pw.ClusterDag(fusion),
        pw.WhatIf(base),
    ]
    yield from _members(base, [name for name in PROFILE_MEMBERS if hasattr(base, name)])
    for found in objects:
        inherited = {name for cls in type(found).__mro__ if not _is_ours(cls) for name in dir(cls)}
        yield from _members(found, [name for name in dir(found) if name not in inherited and name[0] != "_"])


def _is_ours(cls):
    return cls.__module__.startswith("profwidgets")


def _members(owner, names):
    for name in names:
        title, value = f"{type(owner).__name__}.{name}", getattr(owner, name)
        yield f"attribute {title}"
        if inspect.ismethod(value):
            yield from _arguments(title, value)
        elif isinstance(value, pd.DataFrame):
            yield from _columns(title, value)


def _results():
    base, job = pw.sample("cuda-before"), pw.sample("slow-rank")
    diff = pw.compare(base, pw.sample("cuda-after"))
    of_job = (
        "breakdown duration_stats stragglers collectives bandwidth link_matrix clock_offsets critical_path findings"
    )
    tables = {name: getattr(pw, name)(job) for name in of_job.split()}
    tables["pool_stats"] = pw.pool_stats([tables["duration_stats"]])
    tables["match_sequences"] = pw.match_sequences(["a"], ["a"])
    tables["Fusion.kernels"] = pw.fuse(pw.infer_graph(base)).kernels(base)
    for table in TIMING_TABLES:
        tables[f"Comparison.by_shape({table})"] = diff.by_shape(table, op_type="aten::mm")
        tables[f"Comparison.calls({table})"] = diff.calls(table, op_type="aten::mm")
    for name, table in tables.items():
        yield from _columns(name, table)


def _columns(title, table):
    """A column keeps its place too, since new ones go after the released ones."""
    return (f"column {title}: {column} at {place}" for place, column in enumerate(table))


def _run(*arguments):
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(io.StringIO()):
        try:
            return main(arguments), printed.getvalue()
        except SystemExit as stop:
            return stop.code, printed.getvalue()


def _flags():
    for command in ([], ["lab"], ["report"]):
        flags = re.findall(r"(?<![\w-])--?[a-z][\w-]*", _run(*command, "--help")[1])
        yield from (f"flag {' '.join([*command, flag])}" for flag in flags)
    for arguments in (
        "--version",
        "report sample:cuda-before",
        "report sample:cuda-before sample:cuda-after",
        "report sample:cuda-before sample:cuda-after --fail-slower 5%",
        "report sample:cuda-after sample:cuda-before --fail-slower 5%",
        "report sample:cuda-before --fail-slower 5%",
        "report no-such-run",
        "lab no-such-run",
        "no-such-command",
    ):
        yield f"status {arguments}: {_run(*arguments.split())[0]}"


def _reports(folder):
    for runs in (["sample:slow-rank"], ["sample:cuda-before", "sample:cuda-after"]):
        _run("report", *runs, "-o", str(folder / "report.json"))
        report, title = json.loads((folder / "report.json").read_text("utf-8")), f"json of {len(runs)}"
        yield f"{title}: format {report['format']}"
        yield from (f"{title}: {key}" for key in report)
        for name, rows in report["tables"].items():
            yield f"{title}: tables.{name}"
            yield from (f"{title}: tables.{name}.{key}" for row in rows[:1] for key in row)


if __name__ == "__main__":
    print(*sorted(facts()), sep="\n")
