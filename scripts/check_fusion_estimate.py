"""Compare the time that `fuse` expects a fused chain to take with what `torch.compile` makes of it, on one CPU core.

pip install torch
python scripts/check_fusion_estimate.py
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from record_samples import Gelu
from torch import Tensor
from torch.profiler import ExecutionTraceObserver, profile, schedule

import profwidgets as pw

ELEMENTS = 1 << 22
REPEATS = 15
Chain = Callable[[Tensor, Tensor], Tensor]
CHAINS: dict[str, Chain] = {
    "GELU, written out": lambda x, _: Gelu().forward(x),
    "add, ReLU": lambda x, y: torch.relu(x + y),
    "SiLU, multiply": lambda x, y: torch.nn.functional.silu(x) * y,
    "Adagrad's update": lambda x, y: x - 0.01 * y / ((y * y + 1).sqrt() + 1e-8),
}


def expected_ms(chain: Chain, *inputs: Tensor) -> tuple[float, float]:
    """Return the measured time of the chain's operators, and that time less the estimated saving."""
    with tempfile.TemporaryDirectory() as folder:
        trace, operators = Path(folder, "trace.json"), Path(folder, "graph.json")
        with profile(
            schedule=schedule(wait=2, warmup=2, active=REPEATS, repeat=1),
            on_trace_ready=lambda done: done.export_chrome_trace(str(trace)),
            execution_trace_observer=ExecutionTraceObserver().register_callback(str(operators)),
        ) as profiler:
            for _ in range(4 + REPEATS):
                chain(*inputs)
                profiler.step()
        clusters = pw.fuse(pw.load_graph(operators, profile=pw.load(trace, cache=False))).clusters
    fused = clusters[clusters["size"] > 1]
    return fused["time_ns"].median() / 1e6, (fused["time_ns"] - fused["saved_ns"]).median() / 1e6


def compiled_ms(chain: Chain, *inputs: Tensor) -> float:
    compiled, times = torch.compile(chain), []
    for _ in range(4 + REPEATS):
        start = time.perf_counter()
        compiled(*inputs)
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[4:])


def main() -> None:
    torch.set_num_threads(1)
    inputs = torch.randn(ELEMENTS), torch.randn(ELEMENTS)
    print("| chain | unfused | fused, estimated | fused, measured |\n| --- | ---: | ---: | ---: |")
    for name, chain in CHAINS.items():
        unfused, estimated = expected_ms(chain, *inputs)
        print(f"| {name} | {unfused:.1f} ms | {estimated:.1f} ms | {compiled_ms(chain, *inputs):.1f} ms |", flush=True)


if __name__ == "__main__":
    main()
