"""Print, as JSON, the seconds that each analysis takes on one profile: the best of a few runs."""

import json
import sys
import time
import warnings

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
    times = []
    while len(times) < 3 and sum(times) < 3:
        fresh = pw.load(sys.argv[1])
        start = time.perf_counter()
        analysis(fresh)
        times.append(time.perf_counter() - start)
    return min(times)


print(json.dumps({name: seconds(analysis) for name, analysis in ANALYSES.items()}))
