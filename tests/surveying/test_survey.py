import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from analysis.ranks.jobs import SyntheticJob
from hypothesis import given
from hypothesis import strategies as st
from support import Trace, data, real

import profwidgets as pw
from profwidgets.analysis.grouping import SortedGroups
from profwidgets.readers import batches
from profwidgets.surveying import surveys
from profwidgets.surveying.reduction import reduce
from profwidgets.surveying.sketch import RELATIVE_ERROR, Sketch, merged_quantiles

TABLES = ("breakdown", "collectives", "stragglers", "clock_offsets", "bandwidth", "link_matrix")
QUARTILES = ["q1_ns", "median_ns", "q3_ns"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return SyntheticJob(2, 2, 4, slow={5: ("gemm", 1.5)}, drift=1e-4).write(tmp_path_factory.mktemp("job"))


@pytest.fixture(scope="module")
def local(folder):
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(batches, "_BATCH_SOURCES", 2)  # a single batch would need no workers
        return pw.survey(folder)


def with_threads(path):
    with ThreadPoolExecutor(1) as executor:
        return pw.survey(path, executor=executor)


def assert_as_loaded(survey, profile):
    for table in TABLES:
        pd.testing.assert_frame_equal(getattr(survey, table), getattr(pw, table)(profile), check_exact=True)
    stats = pw.duration_stats(profile)
    pd.testing.assert_frame_equal(survey.stats.drop(columns=QUARTILES), stats.drop(columns=QUARTILES), rtol=1e-12)
    np.testing.assert_allclose(survey.stats[QUARTILES], stats[QUARTILES], rtol=RELATIVE_ERROR)
    assert (survey.ranks, survey.steps) == (profile.ranks, profile.steps)


@pytest.mark.newest_only("it tests processes; test_real_jobs has the tables")
def test_a_survey_on_local_processes_equals_the_loaded_job(folder, local):
    assert_as_loaded(local, pw.load(folder))
    assert local.stragglers.loc[0, ["rank", "is_straggler"]].tolist() == [5, True]


@pytest.mark.parametrize("name", ["ascend/db-level2", "ascend/mindspore-2023", "kineto/merged-ranks"])
def test_real_jobs(name):
    assert_as_loaded(with_threads(data(name)), real(name))


def test_small_ranks_travel_together(folder, monkeypatch):
    monkeypatch.setattr(batches, "_BATCH_SOURCES", 5)
    joined = []
    monkeypatch.setattr(surveys, "reduce", lambda recording: joined.append(len(recording.ranks)) or reduce(recording))
    assert with_threads(folder).stats["count"].tolist() == [16 * 4 * 4] * 3  # ranks, steps and layers; three kernels
    assert joined == [5, 5, 5, 1]


def test_a_file_that_is_left_out_leaves_no_trace_in_those_read_with_it(tmp_path):
    for name, duration in (("front-end", 900), ("rank1", 10), ("rank2", 20)):
        trace = Trace()
        trace.span("cpu_op", "aten::mm", 100, duration)
        trace.write(tmp_path / f"{name}.json")
    with pytest.warns(pw.ProfileWarning, match="front-end.json: left out"):
        survey = with_threads(tmp_path)
    assert (survey.ranks, survey.stats["sum_ns"].tolist()) == ([1, 2], [30_000])


@pytest.mark.newest_only("it tests processes")
def test_ranks_from_different_workers_share_one_list_of_their_group(local):
    first, last = (local.job.digest.setups[rank].groups["dp0"].ranks for rank in (0, 6))
    assert first == (0, 2, 4, 6)
    assert first is last


def two_ranks(folder):
    folder.mkdir()
    for rank in (0, 1):
        Trace(rank, 2).kernel("k", 10, 5 + rank).write(folder / f"rank{rank}.json")
    return folder


def test_a_rank_is_loaded_without_looking_into_the_other_files(tmp_path):
    survey = with_threads(folder := two_ranks(tmp_path / "job"))
    (folder / "rank0.json").write_text("")  # which a look would warn of
    profile = survey.load(1)
    assert (profile.events["duration_ns"].tolist(), profile.problems) == ([6000], [])
    (folder / "rank1.json").unlink()
    with pytest.raises(pw.ProfileError, match="is empty"):
        survey.load(1)


def test_a_rank_is_loaded_from_the_archive_that_was_surveyed(tmp_path):
    archive = shutil.make_archive(tmp_path / "packed", "zip", two_ranks(tmp_path / "job"))
    assert with_threads(archive).load(1).events["duration_ns"].tolist() == [6000]


def test_the_views_load_ranks_on_demand(local):
    assert local.load(3).ranks == [3]
    view = pw.RankMap(local)
    view.selection = (5, 2)
    assert view.comparison.comparison.causes["name"][0] == "gemm"
    timeline = pw.Timeline(local)
    assert len(timeline.ranks) == 2
    assert 5 in set(timeline.data["rank"])


@given(st.lists(st.lists(st.integers(0, 2**62) | st.integers(0, 50), min_size=1), min_size=1, max_size=4))
def test_merged_quantiles_are_within_the_stated_error(parts):
    sketches = [Sketch.of(["a"], SortedGroups.of(np.zeros(len(part), dtype=int), np.array(part))) for part in parts]
    levels = [0, 0.25, 0.5, 0.9, 1]
    exact = np.quantile(np.concatenate(parts).astype(float), levels)
    np.testing.assert_allclose(merged_quantiles(sketches, pd.Index(["a"]), levels)[0], exact, RELATIVE_ERROR * 1.0001)


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


@pytest.fixture
def cluster(tmp_path):
    """A client of a real scheduler with two workers, and the workers' processes by name."""
    from distributed import Client

    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
            command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json"]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = {name: start("worker", "--no-nanny", "--nthreads", "1", "--name", name) for name in ("a", "b")}
        file = tmp_path / "scheduler.json"
        address = json.loads(wait_until(lambda: file.exists() and file.read_text().endswith("}") and file.read_text()))
        client = stack.enter_context(Client(address["address"]))
        client.wait_for_workers(2, timeout=90)
        yield client, workers


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
@pytest.mark.newest_only("it tests the scheduler")
def test_dask_gives_the_local_result_though_a_worker_is_killed(folder, local, cluster, monkeypatch):
    monkeypatch.setattr(batches, "_BATCH_SOURCES", 2)
    client, workers = cluster
    address = next(at for at, worker in client.scheduler_info()["workers"].items() if worker["name"] == "a")
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(pw.survey, folder, executor=client)
        wait_until(lambda: client.processing()[address] and client.has_what()[address])
        workers["a"].send_signal(signal.SIGKILL)
        assert not running.done()
        survey = running.result(timeout=90)
    assert len(client.scheduler_info()["workers"]) == 1
    for table in (*TABLES, "stats"):
        pd.testing.assert_frame_equal(getattr(survey, table), getattr(local, table), check_exact=True)


def test_a_step_is_of_one_kind_on_all_ranks_though_one_alone_shows_it(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_BATCH_SOURCES", 1)
    for rank in (0, 1):
        trace = Trace(rank, 2)
        for step in range(3):
            trace.step(step, 1000 * step, 1000).operator("aten::mm", 1000 * step + 10, 500)
        if rank == 0:
            trace.annotation("save_checkpoint", 1600, 300)
        trace.write(tmp_path / f"rank{rank}.json")
    assert with_threads(tmp_path).breakdown["phase"].tolist() == ["training", "checkpoint", "training"] * 2
