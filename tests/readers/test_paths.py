import io
import shutil
import subprocess
import sys
import tarfile
import zipfile
from concurrent.futures import Future, ThreadPoolExecutor

import pandas as pd
import pytest
from support import Trace, data, load_quietly, of_kind, real

import profwidgets as pw
from profwidgets.model import progress
from profwidgets.readers import batches, files


def trace(rank=None, duration=5):
    return Trace(rank).step(1, 10, 50).kernel("k", 20, duration, launched=11)


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.json", None, "does not exist"),
        ("empty.json", b"", "is empty"),
        ("photo.json", b"\x89PNG\r\n\x1a\n\0\0", "not a profile"),
        ("table.csv", b"a,b\n1,2\n", "not a profile"),
        ("none.json", b'{"traceEvents": []}', "no timed events"),
        ("broken.zip", b"PK\x03\x04 and no more", "cannot be unpacked"),
    ],
)
def test_what_cannot_be_used_is_named_with_its_cause(name, content, cause, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(pw.ProfileError, match=f"{name}.*{cause}"):
        pw.load(tmp_path / name)


def test_a_folder_without_profiles(tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    with pytest.raises(pw.ProfileError, match="holds no profile"):
        pw.load(tmp_path)


def test_ranks_come_from_the_file_then_from_its_name(tmp_path):
    trace(rank=4).write(tmp_path / "rank1.json")
    trace().write(tmp_path / "job_rank-2.json")
    (tmp_path / "rank_3").mkdir()
    trace().write(tmp_path / "rank_3/trace.json")
    trace().write(tmp_path / "plain.json")
    assert pw.load(tmp_path).ranks == [0, 2, 3, 4]
    assert pw.load(str(tmp_path / "*rank*.json")).ranks == [2, 4]
    assert pw.load([tmp_path / "rank1.json", tmp_path / "plain.json"], ranks=[4]).ranks == [4]
    with pytest.raises(pw.ProfileError, match="rank 9"):
        pw.load(tmp_path, ranks=9)


def test_unrelated_files_are_passed_over_and_a_destroyed_rank_is_a_problem(tmp_path):
    trace(0).write(tmp_path / "rank0.json")
    for name, content in {
        "config.json": "{}",
        "rank0.log": "",
        "rank_args.json": '{"lr": 1}',
        "loss.csv": "a,b",
    }.items():
        (tmp_path / name).write_text(content)
    shutil.copy(pw.sample_path("execution-trace"), tmp_path)
    assert pw.load(tmp_path).problems == []
    (tmp_path / "rank1.json").write_text("")
    (tmp_path / "rank2.json").write_bytes(bytes(100))
    (tmp_path / "rank3.json").write_text(trace(3).text()[:90])
    with pytest.warns(pw.ProfileWarning) as warned:
        profile = pw.load(tmp_path)
    assert (profile.ranks, len(warned)) == ([0], 1)
    assert [problem.file for problem in profile.problems] == [str(tmp_path / f"rank{n}.json") for n in (1, 2, 3)]


def test_odd_paths_work_and_nothing_is_written_there(tmp_path):
    folder = shutil.copytree(data("ascend/db-level2"), tmp_path / "运行 [1] #50%?")
    before = snapshot(tmp_path)
    assert pw.load(folder).ranks == [0, 1]
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "xztar"])
def test_archives(form, tmp_path):
    archive = shutil.make_archive(tmp_path / "run", form, data("awkward"), "ascend-clean")
    assert of_kind(pw.load(archive), "kernel")["duration_ns"].sum() == 59_673
    assert pw.load(tmp_path).ranks == [0]


def test_no_member_is_written_outside_the_temporary_folder(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    members = {
        "rank0.json": trace(0).text(),
        "../../up.txt": "x",
        str(tmp_path / "absolute.txt"): "x",
        "link/through.txt": "x",
    }
    with tarfile.open(tmp_path / "a.tar", "w") as tar, zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link)
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
            zipped.writestr(name, text)
    for name in ("a.tar", "a.zip"):
        [problem] = load_quietly(tmp_path / name).problems
        assert (problem.file, problem.where) == (str(tmp_path / name), "'../../up.txt'")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.tar", "a.zip", "tmp"]


def test_an_archive_that_expands_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "EXPANSION_ALLOWANCE", 1 << 20)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("zeros", bytes(8 << 20))
    with pytest.raises(pw.ProfileError, match="limit for compressed input"):
        pw.load(tmp_path / "a.zip")


@pytest.mark.parametrize("name", ["kineto/two-ranks", "kineto/bert/h100.json.gz"])
def test_workers_give_the_same_events(name, monkeypatch):
    expected = real(name).events
    monkeypatch.setattr(files, "BLOCK_BYTES", 100_000)
    with ThreadPoolExecutor(2) as threads:
        pd.testing.assert_frame_equal(
            pw.load(data(name), executor=threads, cache=False).events, expected, check_categorical=False
        )
    monkeypatch.setattr(batches, "_WORTH_WORKERS_BYTES", 0)
    pd.testing.assert_frame_equal(pw.load(data(name), cache=False).events, expected, check_categorical=False)


class StalledExecutor:
    """Finishes the first task, and never begins another."""

    def __init__(self):
        self.futures = []

    def submit(self, function, *arguments):
        self.futures.append(Future())
        if len(self.futures) == 1:
            self.futures[0].set_result(function(*arguments))
        return self.futures[-1]


@pytest.mark.parametrize("name", ["kineto/two-ranks", "kineto/bert/h100.json.gz"])
def test_an_interrupt_cancels_what_has_not_begun(name, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    executor, expected = StalledExecutor(), len(real(name).events)
    with monkeypatch.context() as patched:
        patched.setattr(files, "BLOCK_BYTES", 100_000)
        patched.setattr(progress.ProgressBar, "advance", interrupt)
        # A notebook keeps the traceback too, and with it the frames.
        with pytest.raises(KeyboardInterrupt) as _kept:
            pw.load(data(name), executor=executor, cache=False)
    assert {future.cancelled() for future in executor.futures[1:]} == {True}
    assert len(pw.load(data(name)).events) == expected


@pytest.mark.newest_only("it tests processes")
def test_workers_follow_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_WORTH_WORKERS_BYTES", 0)
    for duration in (5, 7):
        (folder := tmp_path / str(duration)).mkdir()
        monkeypatch.chdir(folder)
        for rank in range(16):
            trace(rank, duration).write(f"rank{rank}.json")
        assert set(of_kind(pw.load("."), "kernel")["duration_ns"]) == {1000 * duration}


@pytest.mark.newest_only("it tests our own imports")
def test_comparing_loads_no_widget_or_plotting_library():
    script = (
        "import sys, profwidgets as pw; pw.compare(pw.sample('graph'), pw.sample('graph')).causes;"
        "print(sorted({'plotly', 'ipywidgets', 'anywidget', 'IPython'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_a_stray_kernel_table_hides_no_other_profile(tmp_path):
    shutil.copy(data("awkward/ascend-clean/rank0_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv"), tmp_path)
    trace(rank=1).write(tmp_path / "other.json")
    assert pw.load(tmp_path).ranks == [0, 1]


def test_a_workbook_is_named_as_one(tmp_path):
    pd.DataFrame({"Name": ["k"]}).to_excel(tmp_path / "kernel_details.xlsx")
    with pytest.raises(pw.ProfileError, match="spreadsheet workbook"):
        pw.load(tmp_path / "kernel_details.xlsx")
