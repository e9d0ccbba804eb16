import numpy as np
import pandas as pd
import pytest
from analysis.ranks.jobs import SyntheticJob, shifted
from support import Trace, of_kind, real, sample

import profwidgets as pw

ANCHOR = "hcom_allReduce__865_0_1"


@pytest.mark.parametrize(("edge", "offset"), [("start", -6_232_625), ("end", 16_901)])
def test_an_anchor_on_ascend(edge, offset):
    profile = real("ascend/db-level2")
    assert pw.clock_offsets(profile, anchor=ANCHOR, edge=edge)["offset_ns"].tolist() == [0, offset]
    assert pw.clock_offsets(profile, anchor=ANCHOR, edge=edge, base_rank=1)["offset_ns"].tolist() == [-offset, 0]
    picked = profile.events[profile.events["name"] == ANCHOR].iloc[-1]
    assert pw.clock_offsets(profile, anchor=picked, edge=edge)["offset_ns"].tolist() == [0, offset]


@pytest.mark.parametrize(
    ("anchor", "side", "moved"),
    [(ANCHOR, None, {"device"}), ("ProfilerStep#50", None, {"host"}), (ANCHOR, "both", {"host", "device"})],
)
def test_an_anchor_moves_its_own_side(anchor, side, moved):
    profile = real("ascend/db-level2")
    aligned = pw.align_clocks(profile, pw.clock_offsets(profile, anchor=anchor), side=side).events
    changed = aligned[aligned["start_ns"] != profile.events["start_ns"]]
    assert (set(changed["side"]), set(changed["rank"])) == (moved, {1})
    assert (aligned["start_ns"] + aligned["duration_ns"])[aligned["name"] == anchor].nunique() == 1


@pytest.fixture
def marked(tmp_path):
    for rank, starts in enumerate([(10, 50), (13, 57), ()]):
        trace = Trace(rank, 3).step(1, 0, 100)
        for start in starts:
            trace.annotation("mark", start, 5)
        trace.write(tmp_path / f"{rank}.json")
    return pw.load(tmp_path)


@pytest.mark.parametrize(("occurrence", "offset"), [(0, 3_000), (1, 7_000), (-1, 7_000)])
def test_a_rank_without_the_anchor_is_reported(marked, occurrence, offset):
    with pytest.warns(pw.ProfileWarning, match="Rank 2 lacks the anchor"):
        offsets = pw.clock_offsets(marked, anchor="mark", occurrence=occurrence)
    assert offsets["offset_ns"].tolist() == [0, offset, pd.NA]
    with pytest.warns(pw.ProfileWarning, match="Rank 2 has no offset"):
        pw.align_clocks(marked, offsets)


def test_ranks_that_share_no_collective_get_no_offset(marked):
    with pytest.warns(pw.ProfileWarning, match="Rank 1–2 shares no collective"):
        assert pw.clock_offsets(marked)["offset_ns"].tolist() == [0, pd.NA, pd.NA]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"anchor": "marc"}, "Did you mean 'mark'"),
        ({"anchor": "mark", "occurrence": 2}, "at most 2 times"),
        ({"anchor": "mark", "base_rank": 2}, "Rank 2 lacks the anchor"),
        ({"base_rank": 9}, "no rank 9"),
        ({"anchor": "mark", "edge": "middle"}, "no edge 'middle'"),
        ({"edge": "start"}, "belong to an anchor"),
    ],
)
def test_bad_arguments(marked, options, message):
    with pytest.raises(ValueError, match=message):
        pw.clock_offsets(marked, **options)


def test_a_repeated_collective_is_the_same_call_where_a_recording_began_late():
    job = SyntheticJob(2, 1, 1)
    first_call = job.events.query("rank == 1 and kind == 'collective'").index[0]
    offsets = pw.clock_offsets(
        job.profile(job.events.index != first_call), anchor="ncclDevKernel_Generic", occurrence=3
    )
    assert abs(offsets["offset_ns"][1] - (job.offsets[1] - job.offsets[0])) < 5_000


@pytest.mark.parametrize("seed", range(3))
def test_shifts_of_seconds_are_recovered_on_eight_gpus(seed):
    shifts = np.random.default_rng(seed).integers(-100 * 10**9, 100 * 10**9, 8)
    profile = shifted(real("kineto/dlrm-8-ranks"), shifts)
    offsets = pw.clock_offsets(profile)
    assert np.abs(offsets["offset_ns"] - (shifts - shifts[0])).max() < 5_000
    assert offsets["error_ns"][1:].between(1, 5_000).all()
    assert pw.stragglers(profile)["rank"][0] == 7
    pd.testing.assert_frame_equal(pw.breakdown(pw.align_clocks(profile)), pw.breakdown(profile))


def test_clocks_that_are_decades_apart_keep_their_nanoseconds():
    profile, far = real("ascend/db-level2"), -1_700_000_000_000_000_001
    assert (
        pw.clock_offsets(shifted(profile, [0, far]))["offset_ns"][1] == pw.clock_offsets(profile)["offset_ns"][1] + far
    )


def test_broadcasts_that_end_milliseconds_apart_do_not_pull_the_fit():
    assert pw.clock_offsets(real("kineto/merged-ranks"))["offset_ns"].abs().max() < 10_000


def test_the_noise_of_a_short_recording_is_not_taken_for_drift():
    assert pw.clock_offsets(sample("slow-rank"))["drift_ppm"].tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize("buffered_sends", [False, True])
def test_drift_and_chains_through_groups(buffered_sends):
    job = SyntheticJob(2, 3, 2, steps=40, drift=2e-4, buffered_sends=buffered_sends)
    offsets = pw.clock_offsets(job.profile(), base_rank=5)
    assert np.abs(offsets["drift_ppm"] - 1e6 * (job.drifts - job.drifts[5])).max() < 5
    aligned = pw.align_clocks(job.profile(), offsets).events["start_ns"]
    assert (aligned - job.clock(5, job.events["true_start"].to_numpy())).abs().max() < 5_000


def test_a_few_stray_ends_do_not_move_the_fit():
    job = SyntheticJob(2, 1, 1, steps=10)
    job.events.loc[of_kind(job, "collective").query("rank == 1").index[::7], "duration_ns"] += 400_000
    assert abs(pw.clock_offsets(job.profile())["offset_ns"][1] - (job.offsets[1] - job.offsets[0])) < 2_000
