import numpy as np
import pytest
from programs import Op, played
from scipy import stats
from support import sample

import profwidgets as pw


def launches(*times):
    return [played(Op("aten::mm", time - 2)) for time in times]


def test_launches_give_the_interval():
    before, after = [1000, 1200, 900], [1500, 1400, 1700, 1300]
    diff = pw.compare(launches(*before), launches(*after))
    expected = stats.ttest_ind(after, before, equal_var=False).confidence_interval()
    assert diff.step_delta_interval_ns == pytest.approx(np.multiply(expected, 1000))
    assert diff.base.steps == [0, 1, 2, 3, 1000, 1001, 1002, 1003, 2000, 2001, 2002, 2003]


def test_a_lone_launch_is_taken_to_vary_as_the_others_do():
    diff = pw.compare(launches(1000, 1200, 900), launches(1500))
    expected = stats.ttest_ind([1500], [1000, 1200, 900]).confidence_interval()
    assert diff.step_delta_interval_ns == pytest.approx(np.multiply(expected, 1000))


def test_launches_keep_their_ranks_steps_and_times():
    job = sample("slow-rank")
    parts = [job.select(ranks=[1, 2], steps=steps) for steps in (job.steps[:2], job.steps[2:4])]
    pooled = pw.breakdown(pw.compare(parts, job).base).sort_values(["step", "rank"])
    assert (
        pooled["step_ns"].tolist()
        == pw.breakdown(job.select([1, 2], job.steps[:4])).sort_values(["step", "rank"])["step_ns"].tolist()
    )


@pytest.mark.parametrize(
    ("names", "words"), [([], "empty"), (["before"] * 2, "twice"), (["before", "cuda-before"], "platform")]
)
def test_what_is_no_list_of_launches(names, words):
    with pytest.raises(pw.ProfileError, match=words):
        pw.compare([sample(name) for name in names], sample("after"))
