import json

import pytest
from support import Trace

from profwidgets.cli import main


def run_of(path, *step_times):
    trace, start = Trace(), 10
    for number, time in enumerate(step_times):
        trace.step(number, start, time).kernel("k", start + 2, 5, launched=start + 1)
        start += time
    return str(trace.write(path))


@pytest.mark.parametrize(
    ("base", "candidate", "status", "words"),
    [
        ([1000, 1001, 999], [1100, 1101, 1099], 1, "Failed: beyond noise"),
        ([1000, 1001, 999], [1040, 1041, 1039], 0, "Passed"),
        ([1000, 1200, 800], [1100, 1300, 900], 0, "Passed"),
        ([1000, 1001, 999], [500, 501, 499], 0, "Passed"),
        ([1000], [1100], 1, "single step"),
        ([1000], [1050], 0, "single step"),
    ],
)
def test_the_gate(base, candidate, status, words, tmp_path, capsys):
    paths = [run_of(tmp_path / "a.json", *base), run_of(tmp_path / "b.json", *candidate)]
    assert main(["report", *paths, "-o", str(tmp_path / "r.json"), "--fail-slower", "5%"]) == status
    assert words in capsys.readouterr().out
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["step_delta_ns"] == pytest.approx((candidate[0] - base[0]) * 1000)
    assert sum(row["delta_ns"] for row in report["tables"]["causes"]) == pytest.approx(report["step_delta_ns"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.json -o r.html", "does not exist"),
        ("a.json -o r.pdf", "no report format"),
        ("a.json -o nowhere/r.html", "does not exist"),
        ("a.json -o a.json", "is not overwritten"),
        ("a.json --fail-slower 5%", "two runs"),
        ("sample:nope", "no sample"),
    ],
)
def test_unusable_input_exits_2_with_one_line(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    before = Trace().kernel("k", 5, 5).write(tmp_path / "a.json").read_text()
    assert main(["report", *arguments.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert [path.read_text() for path in tmp_path.iterdir()] == [before]
