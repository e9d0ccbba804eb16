import numpy as np
import pytest
from support import Trace

import profwidgets as pw
from profwidgets.analysis.prediction import streams
from profwidgets.analysis.prediction.moments import Events


@pytest.mark.parametrize("count", [2, 12])
@pytest.mark.parametrize("drained_first", [False, True])
def test_the_awaited_task_is_the_last_to_finish_of_each_stream_s_last(count, drained_first):
    random, trace = np.random.default_rng(count), Trace()
    for launch in range(60):
        start, duration, stream = random.integers([2 * launch, 1, 0], [2 * launch + 30, 15, count]).tolist()
        trace.kernel("k", start, duration, launched=2 * launch, stream=stream)
    events = Events(trace.load())
    device = streams.Device(events, np.flatnonzero(events.on_device), streams.launch_calls(events))
    issued_by, finished_by = events.start.min() + 1000 * random.integers(-5, 170, (2, 200))
    not_on = random.choice(events.lane, 200)

    def expected(issued, finished, lane):
        ranked = [((False, 0), -1)]
        for stream in device.streams:
            done = stream.tasks[(stream.issued <= issued) & (stream.finished <= finished)]
            if len(done) and events.lane[done[0]] != lane:
                is_drained = drained_first and len(done) == (stream.issued <= issued).sum()
                ranked.append(((is_drained, events.ends(done[-1])), done[-1]))
        return max(ranked, key=lambda entry: entry[0])[1]

    found = device.awaited(issued_by, finished_by, not_on=not_on, drained_first=drained_first)
    assert found.tolist() == list(map(expected, issued_by, finished_by, not_on))


def test_each_step_of_a_thread_that_never_waits_has_its_own_path():
    trace = Trace()
    for step in range(3):
        trace.step(step, 100 * step, 100).operator("aten::mm", 100 * step, 10 + step)
    path = pw.critical_path(trace.load())
    assert path["step"].tolist() == [0, 0, 1, 1, 2, 2]
    assert path["on_path_ns"].tolist() == [10_000, 90_000, 11_000, 89_000, 12_000, 88_000]
