"""Synthetic runs of many steps. Times are in microseconds."""

from support import Trace


def long_run(kernel=100, stalls=None, steps=60):
    """A step launches four kernels, waits for them, and then works on the host for 586 µs and its stall."""
    trace, now = Trace(), 0
    for step in range(steps):
        for turn in range(4):
            trace.operator("aten::mm", now + 5 * turn, 4)
            trace.kernel("gemm", now + 10 + kernel * turn, kernel, launched=now + 5 * turn + 1)
        done, stall = now + 14 + 4 * kernel, (stalls or {}).get(step, 0)
        trace.span("cuda_runtime", "cudaDeviceSynchronize", now + 20, done - now - 20)
        if stall:
            trace.span("user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", done, stall)
        trace.step(step, now, done + 586 + stall - now)
        now = done + 586 + stall
    return trace.load()


def run_with_the_host_ahead(steps=60):
    """The host takes 600 µs to launch a step's kernel of 1,000 µs, and so gets further and further ahead."""
    trace = Trace()
    for step in range(steps):
        now = 600 * step
        trace.step(step, now, 600)
        trace.operator("aten::mm", now, 600)
        trace.kernel("gemm", 10 + 1000 * step, 1000, launched=now + 1)
    return trace.load()
