"""What each widget sends for its first view, and what a sort or a page costs, on small and on large profiles."""

import json
import sys
import time
import timeit
import warnings
from dataclasses import replace

import ipywidgets
import numpy as np
from harness import table

import profwidgets as pw
from profwidgets.model.profile import combine

warnings.simplefilter("ignore", pw.ProfileWarning)


def job_of(path: str, ranks: int) -> pw.Profile:
    """Return a synthetic job in which every rank did what one real rank did."""
    one = pw.load(path)
    copies = [
        replace(
            one,
            **{part: getattr(one, part).assign(rank=np.int32(rank)) for part in ("recording", "windows", "parts")},
            setups={rank: replace(one.setups[one.ranks[0]], world_size=ranks)},
        )
        for rank in range(ranks)
    ]
    return replace(combine(copies), name="job")


def opened(make):
    """Return the view, the seconds to make it, and the bytes of state of all its widgets but plotly.js."""
    made = []
    ipywidgets.Widget.on_widget_constructed(made.append)
    start = time.perf_counter()
    view = make()
    seconds = time.perf_counter() - start
    return view, seconds, sum(len(json.dumps(w.get_state(), default=str)) for w in made if not w.has_trait("source"))


def click(rows, action, value):
    rows._handle({"action": action, "value": value, "generation": rows._generation})


def measure(run: pw.Profile) -> dict[str, tuple[float, float]]:
    found, views = {}, {}
    makers = {
        "ComparisonTable": lambda: pw.ComparisonTable(run, run),
        "QuantilePlot": lambda: pw.QuantilePlot(run, run),
        "RankMap": lambda: pw.RankMap(run),
        "Timeline": lambda: pw.Timeline(run),
        "ClusterDag": lambda: pw.ClusterDag(pw.fuse(pw.infer_graph(run))),
        "WhatIf": lambda: pw.WhatIf(run),
        "explore": lambda: pw.explore(run, run),
    }
    for name, make in makers.items():
        views[name], *found[f"`{name}`, first view"] = opened(make)
    rows, plot = views["ComparisonTable"]._rows, views["QuantilePlot"]
    actions = {
        "sort the table": lambda: click(rows, "sort", "base_ns"),
        "turn its page": lambda: (click(rows, "page", 1), click(rows, "page", -1)),
        "redraw the quantiles": lambda: setattr(plot._log, "value", not plot._log.value),
    }
    return found | {name: (min(timeit.repeat(action, number=1, repeat=9)), 0) for name, action in actions.items()}


def cell(seconds: float, size: float) -> str:
    return f"{seconds:.2g} s, {size / 1000:.0f} KB" if size else f"{seconds * 1000:.2g} ms"


jobs = job_of(sys.argv[2], 1), job_of(sys.argv[1], 15)
small, large = map(measure, jobs)
table(
    ["", *(f"{len(job.events):,} events" for job in jobs)],
    [[name, cell(*small[name]), cell(*large[name])] for name in small],
)
