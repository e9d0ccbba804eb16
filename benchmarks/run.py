"""Loading and comparing, against the peers and against ten times the input.

python benchmarks/run.py [load] [ascend] [scale] [widgets] [matching]
"""

import gzip
import json
import shutil
import sys
from functools import partial
from pathlib import Path

from harness import CACHE, KINETO, WORK, Run, in_turns, peer, run, table, tiled, timed

OURS = "from profwidgets import load"
HERE = Path(__file__).parent


def cold_load(path: Path) -> Run:
    shutil.rmtree(CACHE, ignore_errors=True)
    return timed(OURS, f"load({str(path)!r})")


def load() -> None:
    trace = tiled(KINETO, "300mb/trace.json", 300)
    packed = WORK / "inputs/300mb.json.gz"
    if not packed.exists():
        packed.write_bytes(gzip.compress(trace.read_bytes(), 6))

    hta = peer("hta", "HolisticTraceAnalysis==0.5.0") / "python"
    runs = in_turns(
        {
            "`pw.load`, cold": lambda: cold_load(trace),
            "`pw.load`, again": lambda: timed(OURS, f"load({str(trace)!r})"),
            "`pw.load`, cold, gzipped": lambda: cold_load(packed),
            "`json.load`": lambda: timed("import json", f"events = json.load(open({str(trace)!r}))"),
            "HolisticTraceAnalysis 0.5": lambda: timed(
                "from hta.trace_analysis import TraceAnalysis", f"TraceAnalysis(trace_dir={str(trace.parent)!r})", hta
            ),
        }
    )
    ours = runs["`pw.load`, cold"].seconds
    table(
        [f"{trace.stat().st_size / 1e6:.0f} MB Kineto trace", "seconds", "against the cold load", "peak MiB"],
        [[name, f"{r.seconds:.2f}", f"{r.seconds / ours:.3g}×", f"{r.peak_mib:,.0f}"] for name, r in runs.items()],
    )


def ascend() -> None:
    base, candidate = (tiled(f"ascend/text-level2/rank{n}_ascend_pt", f"rank{n}_ascend_pt", 30) for n in (0, 1))
    script = (
        f"import profwidgets as pw; diff = pw.compare(pw.load({str(base)!r}), pw.load({str(candidate)!r}))\n"
        "for name in 'overview causes kernels operators modules runtime communication memory sequence'.split():\n"
        "    getattr(diff, name)"
    )

    def cold() -> object:
        shutil.rmtree(CACHE, ignore_errors=True)
        return run(sys.executable, "-c", script)

    program, output = peer("msprof", "msprof-analyze==26.2.*") / "msprof-analyze", WORK / "msprof-output"

    def peers() -> object:
        shutil.rmtree(output, ignore_errors=True)
        found = run(program, "compare", "-d", candidate, "-bp", base, "--output_path", output)
        if not list(output.glob("*.xlsx")):
            raise RuntimeError(f"msprof-analyze wrote no workbook:\n{found.output}")
        return found

    runs = in_turns({"`pw.compare`, all tables, cold": cold, "msprof-analyze 26.2 `compare`": peers}, rounds=7)
    ours = runs["`pw.compare`, all tables, cold"]
    table(
        ["Two 30 MB Ascend profiles, whole process", "seconds", "against ours", "peak MiB"],
        [
            [name, f"{r.seconds:.2f}", f"{r.seconds / ours.seconds:.3g}×", f"{r.peak_mib:,.0f}"]
            for name, r in runs.items()
        ],
    )


def scale() -> None:
    paths = [tiled(KINETO, "300mb/trace.json", 300), tiled(KINETO, "3gb/trace.json", 3000)]
    loads = list(in_turns({path: partial(cold_load, path) for path in paths}).values())
    times = {"load": [found.seconds for found in loads]}
    times |= json.loads(run(sys.executable, HERE / "analyses.py", *paths).output)
    rows = [
        [f"`{name}`", f"{first:.3g} s", f"{second:.3g} s", f"{second / first:.1f}×"]
        for name, (first, second) in times.items()
    ]
    sizes = [path.stat().st_size for path in paths]
    headings = ["", *(f"{size / 1e6:,.0f} MB" for size in sizes), f"growth (input {sizes[1] / sizes[0]:.1f}×)"]
    table(headings, [*rows, ["peak of `load`", *(f"{found.peak_mib:,.0f} MiB" for found in loads), ""]])


def widgets() -> None:
    print(
        run(
            sys.executable,
            HERE / "views.py",
            tiled(KINETO, "300mb/trace.json", 300),
            tiled(KINETO, "47mb/trace.json", 47),
        ).output
    )


def matched(pattern: str, size: int) -> Run:
    whole = run(sys.executable, HERE / "sequences.py", pattern, size)
    seconds, is_optimal = json.loads(whole.output)
    return Run(seconds, whole.peak_mib, str(is_optimal))


def matching() -> None:
    rows = []
    for pattern in ("layers", "random"):
        small, large = in_turns({size: partial(matched, pattern, size) for size in (10**5, 10**6)}, rounds=7).values()
        times = (f"{found.seconds:.2f} s" for found in (small, large))
        rows.append(
            [pattern, *times, f"{large.seconds / small.seconds:.0f}×", f"{large.peak_mib:.0f} MiB", large.output]
        )
    table(
        ["`match_sequences`, 1% edits", "100,000", "1,000,000", "growth", "peak of the process", "proven longest"], rows
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (load, ascend, scale, widgets, matching)}
    WORK.mkdir(exist_ok=True)
    for name in sys.argv[1:] or parts:
        parts[name]()
