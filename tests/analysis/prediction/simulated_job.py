"""A plain simulator of synthetic GPU jobs. It shares no code with the replay, so it can say what a change must give."""

from dataclasses import dataclass, field
from itertools import count

from hypothesis import strategies as st
from support import Trace

CALL, LATENCY, GAP, WAKE = 1, 5, 1, 5
"""In microseconds: a launch call, from its end to the kernel, between queued kernels, and out of a synchronisation."""

_LENGTH = st.integers(1, 60).map(lambda tens: 20 * tens)
_STREAM = st.sampled_from([7, 8])
programs = st.lists(
    st.one_of(
        st.tuples(st.just("host"), st.sampled_from(["load", "python"]), _LENGTH),
        st.tuples(st.just("kernel"), st.sampled_from(["gemm", "relu"]), _LENGTH, _STREAM),
        st.tuples(st.just("collective"), _LENGTH),
        st.tuples(st.just("wait"), st.sampled_from([(7, 8), (8, 7)])),
        st.tuples(st.just("sync")),
    ),
    min_size=3,
    max_size=14,
)


@dataclass
class _Rank:
    trace: Trace
    clock: float
    now: float = 0
    free: dict = field(default_factory=lambda: {7: -99, 8: -99})
    ids: count = field(default_factory=lambda: count(10_000))

    def span(self, cat, name, start, duration, **options):
        self.trace.span(cat, name, self.clock + start, duration, **options)

    def call(self, name, duration=CALL):
        self.span("cuda_runtime", name, self.now, duration, correlation=(correlation := next(self.ids)))
        self.now += duration
        return correlation

    def launch(self, stream):
        """Return the launch's id, and when its kernel starts."""
        return self.call("cudaLaunchKernel"), max(self.now + LATENCY, self.free[stream] + GAP)

    def run(self, name, correlation, start, end, stream):
        self.span("kernel", name, start, end - start, pid=0, tid=stream, correlation=correlation)
        self.free[stream] = end


def simulate(program, *, ranks=1, steps=2, factor=lambda name, rank: 1):
    """Return a trace per rank. Rank r's host is r + 1 times as slow as the first, and its clock is r seconds ahead."""
    job = [_Rank(Trace(rank, ranks), 1_000_000 * (rank + 1)) for rank in range(ranks)]
    for step in range(steps):
        opened = [one.now for one in job]
        for kind, *details in [("kernel", "gemm", 20, 7), ("kernel", "relu", 20, 8), *program]:
            if kind == "collective":
                launches = [one.launch(7) for one in job]
                end = max(start for _, start in launches) + details[0] * factor("all_reduce", None)
                for one, (correlation, start) in zip(job, launches, strict=True):
                    one.run("ncclDevKernel_AllReduce_Sum_f32_RING_LL", correlation, start, end, 7)
            else:
                for rank, one in enumerate(job):
                    _act(one, rank, kind, details, factor)
        for one, start in zip(job, opened, strict=True):
            one.now += 10
            one.span("user_annotation", f"ProfilerStep#{step}", start, one.now - start)
    return [one.trace for one in job]


def _act(one, rank, kind, details, factor):
    if kind == "host":
        name, length = details
        one.span("user_annotation", name, one.now, duration := length * (rank + 1) * factor(name, rank))
        one.now += duration
    elif kind == "kernel":
        name, length, stream = details
        correlation, start = one.launch(stream)
        one.run(name, correlation, start, start + length * factor(name, rank), stream)
    elif kind == "wait":
        waiting, awaited = details[0]
        record, asked_at = one.call("cudaEventRecord"), one.now
        waits = {"correlation": one.call("cudaStreamWaitEvent"), "wait_on_cuda_event_record_corr_id": record}
        one.span("cuda_sync", "Stream Wait Event", asked_at, CALL, pid=0, tid=waiting, **waits)
        one.free[waiting] = max(one.free[waiting], one.free[awaited])
    else:
        one.call("cudaDeviceSynchronize", max(*one.free.values(), one.now) + WAKE - one.now)
