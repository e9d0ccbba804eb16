import gzip
import json

import pytest

import profwidgets as pw
from profwidgets.analysis.breakdown import describe_run
from tests.support import Trace


@pytest.mark.parametrize("name", ["before", "cuda-before"])
def test_the_repeats_of_a_run_without_its_marks_are_its_steps(name, tmp_path):
    trace = json.loads(gzip.decompress(pw.sample_path(name).read_bytes()))
    trace["traceEvents"] = [event for event in trace["traceEvents"] if "ProfilerStep" not in str(event.get("name"))]
    (path := tmp_path / "bare.json").write_text(json.dumps(trace))
    marked = pw.breakdown(pw.sample(name))
    assert f"Its work repeats {len(marked)} times" in describe_run(pw.load(path))
    found = pw.breakdown(pw.load(path, step_marks="auto"))
    for column in ("step_ns", "compute_ns"):
        assert found[column].tolist() == pytest.approx(marked[column].tolist(), rel=0.05)


def test_marks_that_are_there_stay():
    assert pw.load(pw.sample_path("before"), step_marks="auto").steps == pw.sample("before").steps


def test_a_run_that_does_not_repeat_says_so():
    with pytest.raises(pw.ProfileError, match="do not repeat"):
        Trace().operator("aten::mm", 0, 10).operator("aten::add", 10, 10).load(step_marks="auto")
