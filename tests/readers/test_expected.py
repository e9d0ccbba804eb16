"""Real profiles against a separate slow reading of them, and against the vendor's own tables."""

import csv
import json
import sqlite3
from contextlib import closing

import pytest
from support import data, of_kind, real, shared

import profwidgets as pw

EXPECTED = json.loads(shared("expected.json").read_text())
ASCEND_FOLDERS = [name for name in EXPECTED if name.endswith("_ascend_pt")]


@pytest.mark.parametrize("name", EXPECTED)
def test_totals_and_breakdown(name):
    profile, expected = real(name), EXPECTED[name]
    kernels, collectives = of_kind(profile, "kernel"), of_kind(profile, "collective")
    found = {
        "kernels": len(kernels),
        "kernel_ns": kernels["duration_ns"].sum(),
        "collectives": len(collectives),
        "collective_ns": collectives["duration_ns"].sum(),
        "launched_kernels": (kernels["launcher"] >= 0).sum(),
    }
    assert {key: found[key] for key in expected if key != "breakdown"} == {
        key: value for key, value in expected.items() if key != "breakdown"
    }
    if "breakdown" in expected:
        rows = pw.breakdown(profile)
        rows["kernels"] = rows["step"].map(kernels["step"].value_counts())
        assert rows[list(expected["breakdown"][0])].to_dict("records") == expected["breakdown"]


@pytest.mark.parametrize("name", ASCEND_FOLDERS)
def test_breakdown_agrees_with_the_vendors_step_table(name):
    output = data(name) / "ASCEND_PROFILER_OUTPUT"
    if "/db-" in name:
        with closing(sqlite3.connect(f"{(output / 'analysis.db').as_uri()}?immutable=1", uri=True)) as database:
            query = "SELECT computing, communication, communication_not_overlapped, stage FROM StepTraceTime"
            vendor, tolerance = database.execute(query).fetchone(), 0.01
    else:
        [row] = csv.DictReader((output / "step_trace_time.csv").read_text().splitlines())
        vendor = [row[key] for key in ("Computing", "Communication", "Communication(Not Overlapped)", "Stage")]
        tolerance = 300
    ours = pw.breakdown(real(name)).loc[0, ["compute_ns", "communication_ns", "exposed_communication_ns", "span_ns"]]
    assert ours.tolist() == pytest.approx([float(value) * 1000 for value in vendor], abs=tolerance, rel=0)
