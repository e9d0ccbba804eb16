"""Only what we wrote is ever replaced, and only whole."""

import shutil

import openpyxl
import pytest
from support import Trace, data, sample

import profwidgets as pw
from profwidgets.report import perfetto

OUTPUT = "ascend/text-level2/rank0_ascend_pt/ASCEND_PROFILER_OUTPUT"
WRITERS = {"export": pw.export_trace, "report": lambda profile, path: pw.write_report(path, profile)}


@pytest.fixture(scope="module")
def profile():
    return Trace().kernel("k", 5, 5).load()


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("name", [f"{OUTPUT}/communication.json", "graphs/linear/et.json.gz", "awkward/clean.json"])
def test_a_users_file_is_not_overwritten(writer, name, profile, tmp_path):
    target = shutil.copyfile(data(name), tmp_path / "mine.json")
    with pytest.raises(pw.ProfileError, match="not overwritten"):
        WRITERS[writer](profile, target)
    assert target.read_bytes() == data(name).read_bytes()


def test_an_export_is_not_written_over_the_file_that_it_was_read_from(tmp_path):
    path = pw.export_trace(sample("cuda-before"), tmp_path / "job.json")
    with pytest.raises(pw.ProfileError, match="was read from"):
        pw.export_trace(pw.load(path).select(steps=21), path)


@pytest.mark.parametrize(
    ("writer", "name"),
    [("export", "a.json"), ("export", "a.json.gz"), ("report", "a.json"), ("report", "a.html"), ("report", "a.xlsx")],
)
def test_our_own_file_is_replaced(writer, name, profile, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / name).touch()
    WRITERS[writer](profile, f"~/{name}")
    first = (tmp_path / name).read_bytes()
    WRITERS[writer](Trace().kernel("other", 5, 50).load(), f"~/{name}")
    assert (tmp_path / name).read_bytes() not in (first, b"")
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_workbook_that_someone_has_edited_is_theirs(profile, tmp_path):
    pw.write_report(path := tmp_path / "a.xlsx", profile)
    openpyxl.load_workbook(path).save(path)
    with pytest.raises(pw.ProfileError, match="not overwritten"):
        pw.write_report(path, profile)


def test_a_write_that_fails_leaves_the_earlier_file(profile, tmp_path, monkeypatch):
    before = pw.export_trace(profile, tmp_path / "a.json").read_bytes()

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(perfetto, "_micros", full_disk)
    with pytest.raises(OSError, match="No space"):
        pw.export_trace(profile, tmp_path / "a.json")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
