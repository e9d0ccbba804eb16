"""`profwidgets report`."""

import math
import sys
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from profwidgets.analysis.breakdown import describe_run
from profwidgets.analysis.comparison import Comparison
from profwidgets.cli.paths import sample_name
from profwidgets.model.errors import ProfileWarning
from profwidgets.model.profile import Profile
from profwidgets.model.units import format_share
from profwidgets.readers.load import load
from profwidgets.report.write import report_target, write_report
from profwidgets.samples import sample_path


def run_report(paths: list[str], output: str | None, allowed: float | None, load_options: Mapping[str, Any]) -> int:
    if allowed is not None and len(paths) < 2:
        raise ValueError("--fail-slower compares two runs. Give a BASE and a CANDIDATE.")
    target = output and report_target(output)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ProfileWarning)  # they are printed below, as plain lines
        runs = [_opened(path, load_options) for path in paths]
        comparison = Comparison(*runs) if len(runs) > 1 else None
        if target:
            write_report(target, comparison or runs[0])
    passes, outcome = _gate(comparison, allowed) if comparison and allowed is not None else (True, "")
    for warning in comparison.warnings if comparison else runs[0].problems:
        print(f"warning: {warning}", file=sys.stderr)
    print(*filter(None, [comparison.summary if comparison else describe_run(runs[0]), outcome]), sep="\n")
    return 0 if passes else 1


def _opened(path: str, load_options: Mapping[str, Any]) -> Profile:
    if name := sample_name(path):
        return replace(load(sample_path(name), cache=False, **load_options), name=name)
    return load(path, **load_options)


def _gate(comparison: Comparison, allowed: float) -> tuple[bool, str]:
    step = comparison.overview.iloc[0]
    has_interval = not math.isnan(step["delta_low_ns"])
    least = step["delta_low_ns" if has_interval else "delta_ns"]
    passes = bool(least <= allowed * step["base_ns"])
    change = format_share(least / step["base_ns"] if step["base_ns"] else math.inf, signed=True)
    evidence = (
        f"beyond noise, the step changed by at least {change}"
        if has_interval
        else f"a run has a single step, so noise is unknown and the plain change of {change} is used"
    )
    return passes, f"{'Passed' if passes else 'Failed'}: {evidence}; the limit is +{100 * allowed:g}%."
