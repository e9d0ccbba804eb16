"""Print, as JSON, the seconds that each analysis takes on a profile and on one ten times as large."""

import gc
import json
import sys
import time
import warnings
from statistics import fmean, median

import profwidgets as pw
from profwidgets.analysis.comparison.comparison import TABLES

warnings.simplefilter("ignore", pw.ProfileWarning)
ANALYSES = {
    "breakdown": pw.breakdown,
    "duration_stats": pw.duration_stats,
    **{f"compare().{table}": lambda run, table=table: getattr(pw.compare(run, run), table) for table in TABLES},
    "collectives": pw.collectives,
    "clock_offsets": pw.clock_offsets,
    "align_clocks": pw.align_clocks,
    "stragglers": pw.stragglers,
    "infer_graph": pw.infer_graph,
    "fuse(infer_graph())": lambda run: pw.fuse(pw.infer_graph(run)),
    "what_if": lambda run: pw.what_if(run, pw.Scale(0.5, kind="kernel")),
    "critical_path": pw.critical_path,
    "findings": pw.findings,
    "efficiency": pw.efficiency,
    "budget": pw.budget,
}


def seconds(analysis, path: str) -> float:
    gc.collect()
    fresh = pw.load(path)
    start = time.perf_counter()
    analysis(fresh)
    return time.perf_counter() - start


def small_and_large(analysis, small: str, large: str) -> list[float]:
    """Ten small runs take turns with one large one, so that both see as much of the machine's drift."""
    rounds = [(fmean(seconds(analysis, small) for _ in range(10)), seconds(analysis, large)) for _ in range(5)]
    return list(map(median, zip(*rounds, strict=True)))


print(json.dumps({name: small_and_large(analysis, *sys.argv[1:]) for name, analysis in ANALYSES.items()}))
