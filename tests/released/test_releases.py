"""Programs written against a release, and the files that it wrote, keep working."""

from pathlib import Path

import nbformat
import pandas as pd
import pytest
from analysis.prediction.recorded_pairs import PAIRS
from released.surface import facts

import profwidgets as pw

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.txt"))


@pytest.mark.newest_only("it tests our own names and arguments")
def test_nothing_that_was_released_has_gone():
    released = {fact for release in RELEASES for fact in (release / "surface.txt").read_text("utf-8").splitlines()}
    assert "name load" in released
    assert sorted(released - facts()) == []


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_notebook_that_lab_wrote_runs(release):
    names = {}
    for cell in nbformat.read(release / "lab.ipynb", as_version=4).cells:
        if cell.cell_type == "code":
            exec(cell.source, names)
    assert "slower per step" in names["diff"].summary
    assert len(names["table"].data) > 0


@pytest.mark.parametrize(
    ("name", "recorded"), [("gpu", "cuda-hidden-copy/before"), ("ranks", "hidden-all-reduce/after")]
)
def test_a_trace_that_the_first_release_exported_loads(name, recorded):
    exported, original = (
        pw.load(Path(__file__).parent / "c2ae6b9" / f"exported-{name}.json.gz"),
        pw.load(PAIRS / recorded),
    )
    # The second rank was put on the first one's clock, whose drift moves a time by some parts in a million.
    pd.testing.assert_frame_equal(pw.breakdown(exported), pw.breakdown(original), rtol=1e-4)
