"""How well `what_if` predicts the recorded pairs, and how fast it answers.

    python benchmarks/what_if.py accuracy
    python benchmarks/what_if.py speed

`speed` repeats real profiles from ../shared to a hundred thousand and to a million events, under .bench/.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from harness import ROOT, SHARED, WORK

import profwidgets as pw

sys.path += [str(ROOT / "tests"), str(SHARED)]
SOURCES = {"Qwen on H100": "kineto/qwen/h100.json.gz", "Ascend, level 2": "ascend/text-level2/rank0_ascend_pt"}
SIZES = (100_000, 1_000_000)


def accuracy() -> None:
    from analysis.prediction.recorded_pairs import accuracy

    table = accuracy()
    print("| Change | Asked as | Before | After | Predicted | Error | Error of subtracting | Noise |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    for pair in table.itertuples():
        times = " | ".join(f"{ms:.1f} ms" for ms in (pair.before_ms, pair.after_ms, pair.predicted_ms))
        shares = f"{pair.error:+.1%} | {pair.subtraction_error:+.1%} | {pair.noise:.1%}"
        device = "GPU" if pair.pair.startswith("cuda") else "CPU"
        print(f"| {device}: {pair.story} | `{pair.change}` | {times} | {shares} |")
    errors = table[["error", "subtraction_error", "noise"]].abs()
    for title, sizes in (("Mean size", errors.mean()), ("Largest", errors.max())):
        print(f"| **{title}** | | | | | {' | '.join(f'**{size:.1%}**' for size in sizes)} |")
    at_median = accuracy(quantile=0.5)["error"].abs()
    print(f"\nAt the median step, the mean error is {at_median.mean():.1%} and the largest {at_median.max():.1%}.")


def repeated(source: Path, events: int) -> Path:
    import tile

    target = WORK / f"what-if-{events}-{source.name.removesuffix('.gz')}"
    if not target.exists():
        target.parent.mkdir(exist_ok=True)
        make = tile.tile_ascend if source.is_dir() else tile.tile_trace
        make(source, target, 0)
        trace = target / "ASCEND_PROFILER_OUTPUT/trace_view.json" if source.is_dir() else target
        make(source, target, trace.stat().st_size / 1e6 * (events // len(pw.load(source).events) + 1))
    return target


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def timings(profile: pw.Profile) -> dict[str, float]:
    factors = (0.3, 0.5, 0.7, 1.3, 1.5)
    first = seconds(lambda: pw.what_if(profile))
    later = [seconds(lambda f=f: pw.what_if(profile, pw.Scale(f, kind="kernel"))) for f in factors]
    view = pw.WhatIf(profile)
    slides = [seconds(lambda f=f: setattr(view, "changes", (pw.Scale(f, kind="kernel"),))) for f in factors]
    return {
        "First call, with the graph": first,
        "Each later call": statistics.median(later),
        "A slider, all redrawn": statistics.median(slides),
        "`findings`": seconds(lambda: pw.findings(profile)),
    }


def speed() -> None:
    timings(pw.sample("cuda-before"))  # imports and first-use costs
    lines = []
    for title, source in SOURCES.items():
        found = []
        for events in SIZES:
            profile = pw.load(repeated(SHARED / "data" / source, events))
            found.append(timings(profile))
            lines.append([title, f"{len(profile.events):,}", *(f"{1e3 * s:,.0f} ms" for s in found[-1].values())])
        lines.append(["", "ratio", *(f"{found[1][name] / found[0][name]:.1f}×" for name in found[0])])
    for line in (["Profile", "Events", *found[0]], ["---", *["---:"] * (len(found[0]) + 1)], *lines):
        print(f"| {' | '.join(line)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", nargs="?", choices=["accuracy", "speed"], help="both if left out")
    wanted = parser.parse_args().table
    for table in (accuracy, speed):
        if wanted in (None, table.__name__):
            table()
            print()
