import json
import warnings

import pytest
from support import data, load_quietly, of_kind

import profwidgets as pw
from profwidgets.readers import files

CASES = json.loads(data("awkward/cases.json").read_text())


@pytest.mark.parametrize("block_bytes", [files.BLOCK_BYTES, 97])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["path"])
def test_case(case, block_bytes, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", block_bytes)
    path = data("awkward") / case["path"]
    if case["outcome"] == "refused":
        with pytest.raises(pw.ProfileError) as refusal:
            pw.load(path)
        message = str(refusal.value)
        assert str(path) in message
        assert any(word in message.replace(str(path), "").lower() for word in case["message_has_any"])
        return
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        profile = pw.load(path)
    kernels = of_kind(profile, "kernel")
    found = len(kernels), kernels["duration_ns"].sum(), len(of_kind(profile, "collective"))
    assert found == (case["kernels"], case["kernel_ns"], case["collectives"])
    assert bool(profile.problems) == len(warned) == (case["outcome"] == "loads_with_problem")


def test_damage_is_counted_with_its_place():
    path = data("awkward/bare-na.json")
    [problem] = load_quietly(path).problems
    place = path.read_bytes().index(b'{"ph": "X", "cat": "gpu_memcpy"')
    assert (problem.file, problem.count, problem.where) == (str(path), 1, f"at byte {place:,}")


def test_a_cut_short_step_says_so():
    profile = load_quietly(data("awkward/truncated.json.gz"))
    with pytest.warns(pw.ProfileWarning, match="step 4 may lack work"):
        pw.breakdown(profile)
    assert pw.breakdown(profile.select(steps=3))["compute_ns"].tolist() == [41376 + 3104 + 5217 + 7841]


def test_rounded_start_times_withhold_step_times():
    with pytest.raises(pw.ProfileError, match="rounded"):
        pw.breakdown(load_quietly(data("awkward/spreadsheet-rounded/kernel_details.csv")))
