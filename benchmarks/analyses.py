"""Print, as JSON, the seconds that each analysis takes on one profile: the median of three runs."""

import json
import sys
import time
import warnings
from statistics import median

import profwidgets as pw

warnings.simplefilter("ignore", pw.ProfileWarning)
ANALYSES = {
    "breakdown": pw.breakdown,
    "duration_stats": pw.duration_stats,
    **{
        f"compare().{table}": lambda run, table=table: getattr(pw.compare(run, run), table)
        for table in ("overview", "causes", "kernels", "operators", "runtime", "communication", "sequence")
    },
    "stragglers": pw.stragglers,
    "infer_graph": pw.infer_graph,
    "what_if": lambda run: pw.what_if(run, pw.Scale(0.5, kind="kernel")),
    "findings": pw.findings,
}


def seconds(analysis) -> float:
    fresh = pw.load(sys.argv[1])
    start = time.perf_counter()
    analysis(fresh)
    return time.perf_counter() - start


print(json.dumps({name: median(seconds(analysis) for _ in range(3)) for name, analysis in ANALYSES.items()}))
