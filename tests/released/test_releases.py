"""Programs written against a release, and the files that it wrote, keep working."""

from pathlib import Path

import nbformat
import pytest
from released.surface import facts

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.txt"))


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
