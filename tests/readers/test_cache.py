import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from support import Trace, data, load_quietly

import profwidgets as pw
from profwidgets.readers import cache, outcomes


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PROFWIDGETS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "SMALLEST_TEXT_BYTES", 0)
    return tmp_path / "cache"


def write(path, duration):
    return Trace().kernel("k", 10, duration).write(path)


def total(path, **options):
    return pw.load(path, **options).events["duration_ns"].sum()


@pytest.mark.parametrize("name", ["ascend/text-level2", "kineto/merged-ranks", "awkward/truncated.json.gz"])
def test_a_cached_profile_equals_the_one_that_was_read(name, folder, monkeypatch):
    first = load_quietly(data(name))
    monkeypatch.setattr(outcomes, "read_source", None)
    second = load_quietly(data(name))
    for part in ("events", "windows", "parts"):
        pd.testing.assert_frame_equal(getattr(first.recording, part), getattr(second.recording, part))
    for table in first.tables:
        assert first.tables[table].to_dict("list") == second.tables[table].to_dict("list")
    assert (first.setups, first.problems) == (second.setups, second.problems)


def test_a_changed_file_is_read_again_though_its_size_and_date_are_kept(folder, tmp_path):
    path = write(tmp_path / "t.json", 1)
    before = path.stat()
    assert total(path) == 1000
    os.utime(write(path, 2), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert total(path) == 2000


def test_another_reader_version_does_not_use_the_entry(folder, tmp_path, monkeypatch):
    total(write(tmp_path / "t.json", 1))
    monkeypatch.setattr(cache, "_reader_version", lambda: b"other")
    total(tmp_path / "t.json")
    assert len(list(folder.iterdir())) == 2


def test_a_damaged_entry_costs_only_time(folder, tmp_path):
    path = write(tmp_path / "t.json", 123_456)
    total(path)
    [entry] = folder.iterdir()
    content = entry.read_bytes()
    other_number = content.replace((123_456_000).to_bytes(8, "little"), (7).to_bytes(8, "little"))
    assert other_number != content
    for damaged in (b"", content[: len(content) // 2], other_number):
        entry.write_bytes(damaged)
        assert total(path) == 123_456_000


def test_an_unwritable_cache_costs_only_time(folder, tmp_path):
    folder.write_text("a file where the folder should be")
    assert total(write(tmp_path / "t.json", 3)) == 3000


def test_no_cache_means_none_is_written(folder, tmp_path):
    path = write(tmp_path / "t.json", 3)
    total(path, cache=False)
    assert not folder.exists()
    total(path)
    assert len(list(folder.iterdir())) == 1


def test_the_least_recently_used_entries_go_first(folder, tmp_path, monkeypatch):
    total(write(tmp_path / "a.json", 1))
    [old] = folder.iterdir()
    os.utime(old, (0, 0))
    (folder / "someone's.txt").write_bytes(bytes(10**6))
    monkeypatch.setattr(cache, "MAX_BYTES", old.stat().st_size * 3 // 2)
    total(write(tmp_path / "b.json", 1))
    assert (old.exists(), len(list(folder.iterdir()))) == (False, 2)


def test_loads_at_the_same_time(folder, tmp_path):
    path = write(tmp_path / "t.json", 4)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(total, [path] * 8)) == [4000] * 8
    assert len(list(folder.iterdir())) == 1


@pytest.mark.newest_only("it tests processes")
def test_two_kernels_write_read_and_evict_each_other_s_entries(folder, tmp_path):
    script = (
        "import sys, profwidgets as pw\n"
        "from profwidgets.readers import cache\n"
        "cache.SMALLEST_TEXT_BYTES, cache.MAX_BYTES = 0, int(sys.argv[1])\n"
        "print(*(pw.load(path).events['duration_ns'].sum() for path in sys.argv[2:] * 15))"
    )
    paths = [write(tmp_path / f"{duration}.json", duration) for duration in (1, 2, 3)]
    kernels = [
        subprocess.Popen([sys.executable, "-c", script, str(limit), *paths], stdout=subprocess.PIPE, text=True)
        for limit in (0, cache.MAX_BYTES)
    ]
    assert [kernel.communicate()[0].split() for kernel in kernels] == [["1000", "2000", "3000"] * 15] * 2
    assert not list(folder.glob("*.draft"))
