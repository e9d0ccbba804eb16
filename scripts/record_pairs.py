"""Record real jobs before and after a change, to test predictions against.

    pip install torch numpy
    python scripts/record_pairs.py tests/analysis/prediction/pairs

Needs an otherwise idle machine. The CUDA pairs are recorded where a GPU is found.
Each pair's `change.json` is written from its design below, before anything has been timed.
"""

import argparse
import json
import math
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from record_samples import free_port
from scrub import publish
from torch import Tensor, distributed, nn
from torch.profiler import ProfilerActivity, profile, schedule
from torch.utils.data import DataLoader, IterableDataset

Step = Callable[[], object]
SIDES = ("before", "after")
# The two sides take turns, so that a drift in the machine's speed falls on both. A shared CPU drifts by 30%
# within seconds, so it takes many turns to measure a step to 1%.
TURNS = {"cpu": 48, "cuda": 3}
UNRECORDED_STEPS, RECORDED_STEPS = 4, 4
# Operators are most of a CPU's file. The time of those left out stays, as untraced host time; and of "after",
# only the steps are needed.
SHORTEST_OPERATOR_US = {("cpu", "before"): 20, ("cpu", "after"): math.inf}
# glibc would hand each freed tensor back to the system, and the cost of faulting it in again varies widely.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1)}


@dataclass(frozen=True)
class Pair:
    """`build(changed)` makes the job's step. `subtracted` picks the time that a plain subtraction would take off."""

    build: Callable[[bool], Step]
    story: str
    change: dict[str, object]
    subtracted: dict[str, object] | None = None
    ranks: int = 1

    @property
    def name(self) -> str:
        return self.build.__name__.replace("_", "-")

    @property
    def device(self) -> str:
        return "cuda" if self.name.startswith("cuda") else "cpu"


PAIRS: list[Pair] = []


def pair(story: str, change: dict[str, object], **options):
    return lambda build: PAIRS.append(Pair(build, story, change, **options))


def scale(factor: float, **selection: object) -> dict[str, object]:
    return {"change": "Scale", "factor": factor, **selection}


class Storage(IterableDataset[Tensor]):
    def __init__(self, batch: Tensor, milliseconds: float) -> None:
        self.batch, self.seconds = batch, milliseconds / 1000

    def __iter__(self) -> Iterator[Tensor]:
        while True:
            time.sleep(self.seconds)
            yield self.batch


def loader(batch: Tensor, milliseconds: float) -> Iterator[Tensor]:
    return iter(DataLoader(Storage(batch, milliseconds), batch_size=None))


def trainer(width: int, depth: int, device: str = "cpu", *, data_parallel: bool = False) -> Callable[[Tensor], Tensor]:
    """Return a function that trains a perceptron on one batch and gives the loss."""
    torch.manual_seed(0)
    layers = [part for _ in range(depth) for part in (nn.Linear(width, width, bias=False), nn.Tanh())]
    model: nn.Module = nn.Sequential(*layers).to(device, torch.bfloat16 if device == "cuda" else torch.float32)
    if data_parallel:
        model = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, foreach=True)

    def train(batch: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss = model(batch).sum()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return train


def on_gpu(*shape: int) -> Tensor:
    return torch.randn(*shape, device="cuda", dtype=torch.bfloat16)


def loading_job(milliseconds: float, rows: int = 512) -> Step:
    train = trainer(512, 3, data_parallel=distributed.is_initialized())
    batches = loader(torch.randn(rows, 512), milliseconds)
    return lambda: train(next(batches))


def product_job(count: int) -> Step:
    left, right, product = torch.randn(count, 512, 512), torch.randn(count, 512, 512), torch.empty(count, 512, 512)
    train = trainer(512, 3, data_parallel=distributed.is_initialized())
    return lambda: train(torch.bmm(left, right, out=product)[0])


@pair("Storage answers in 5 ms, not 20", scale(0.25, name="DataLoader"))
def faster_loader(changed: bool) -> Step:
    return loading_job(5 if changed else 20)


@pair("A batched product does half the work", scale(0.5, op_type="aten::bmm"))
def faster_operator(changed: bool) -> Step:
    return product_job(4 if changed else 8)


@pair(
    "The rank with slow storage gets the other's",
    {"change": "EvenRanks"},
    subtracted=scale(2 / 25, name="DataLoader", ranks=[1]),
    ranks=2,
)
def slow_rank_removed(changed: bool) -> Step:
    return loading_job(25 if distributed.get_rank() == 1 and not changed else 2)


@pair(
    "The rank with twice the rows gets the other's share",
    {"change": "EvenRanks"},
    subtracted=scale(0.5, kind="kernel", ranks=[1]),
    ranks=2,
)
def uneven_batches_evened(changed: bool) -> Step:
    return loading_job(2, rows=1024 if distributed.get_rank() == 1 and not changed else 512)


@pair("Of two slow ranks, the faster gets fast storage", scale(0.1, name="DataLoader", ranks=[0]), ranks=2)
def hidden_behind_slower_rank(changed: bool) -> Step:
    return loading_job([2 if changed else 20, 30][distributed.get_rank()])


@pair("Of two slow ranks, the slower gets fast storage", scale(1 / 15, name="DataLoader", ranks=[1]), ranks=2)
def next_rank_takes_over(changed: bool) -> Step:
    return loading_job([20, 2 if changed else 30][distributed.get_rank()])


@pair("A batched product is halved on the rank that waits", scale(0.5, op_type="aten::bmm", ranks=[0]), ranks=2)
def hidden_operator(changed: bool) -> Step:
    if distributed.get_rank() == 1:
        return loading_job(45)
    return product_job(4 if changed else 8)


def message(changed: bool) -> Tensor:
    return torch.zeros(2**21 if changed else 2**22)


@pair("A blocking all-reduce sends half the bytes", scale(0.5, op_type="all_reduce"), ranks=2)
def smaller_all_reduce(changed: bool) -> Step:
    sent, batch, train = message(changed), torch.randn(512, 512), trainer(512, 3)
    return lambda: (distributed.all_reduce(sent), train(batch))


@pair("An all-reduce that runs during loading sends half the bytes", scale(0.5, op_type="all_reduce"), ranks=2)
def hidden_all_reduce(changed: bool) -> Step:
    sent, batches, train = message(changed), loader(torch.randn(512, 512), 40), trainer(512, 3)

    def step() -> None:
        pending = distributed.all_reduce(sent, async_op=True)
        batch = next(batches)
        pending.wait()
        train(batch)

    return step


def gpu_job(rows: int, width: int, depth: int) -> Step:
    train, batch = trainer(width, depth, "cuda"), on_gpu(rows, width)
    return lambda: train(batch).item()


@pair("Host-bound: the batch is halved", scale(0.5, kind="kernel"))
def cuda_host_bound(changed: bool) -> Step:
    return gpu_job(2048 if changed else 4096, 1024, 16)


@pair("Device-bound: the batch is halved", scale(0.5, kind="kernel"))
def cuda_device_bound(changed: bool) -> Step:
    return gpu_job(32768 if changed else 65536, 2048, 6)


@pair("Storage answers in 2 ms, not 8, while the device waits", scale(0.25, name="DataLoader"))
def cuda_faster_loader(changed: bool) -> Step:
    train, batch = trainer(2048, 6, "cuda"), on_gpu(32768, 2048)
    orders = loader(torch.randperm(32768), 2 if changed else 8)
    return lambda: train(batch[next(orders).to("cuda")]).item()


@pair("Storage answers in 2 ms, not 8, while the device works", scale(0.25, name="DataLoader"))
def cuda_hidden_loader(changed: bool) -> Step:
    train, batch = trainer(2048, 6, "cuda"), on_gpu(65536, 2048)
    orders = loader(torch.randperm(65536), 2 if changed else 8)
    return lambda: train(batch[next(orders).to("cuda")])


@pair("A prefetch on a second stream copies half the bytes", scale(0.5, op_type="host_to_device"))
def cuda_hidden_copy(changed: bool) -> Step:
    train, batch, side = trainer(2048, 6, "cuda"), on_gpu(65536, 2048), torch.cuda.Stream()
    source = torch.zeros(2**25 if changed else 2**26).pin_memory()
    target = torch.empty_like(source, device="cuda")

    def step() -> None:
        with torch.cuda.stream(side):
            target.copy_(source, non_blocking=True)
        loss = train(batch)
        torch.cuda.current_stream().wait_stream(side)
        loss.item()

    return step


@pair(
    "Host-bound: the step is captured as a CUDA graph",
    {"change": "RemoveLaunchOverhead"},
    subtracted=scale(0, name="LaunchKernel"),
)
def cuda_graph_capture(changed: bool) -> Step:
    train, batch, graph = trainer(1024, 16, "cuda"), on_gpu(8192, 1024), torch.cuda.CUDAGraph()
    if not changed:
        return lambda: train(batch).item()
    with torch.cuda.stream(torch.cuda.Stream()):
        train(batch)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        loss = train(batch)
    # The graph reads the weights and the batch by address, so the step must keep them alive.
    return lambda keep=(train, batch): (graph.replay(), loss.item())


def slim(events: list[dict], shortest_us: float) -> Iterator[dict]:
    """Keep the timed events, without the serial numbers that nothing reads."""
    for event in events:
        if event["ph"] != "X" or (event["cat"] == "cpu_op" and event["dur"] < shortest_us):
            continue
        for serial in ("Ev Idx", "External id", "Record function id"):
            event.get("args", {}).pop(serial, None)
        yield event


def join_turns(turns: list[Path], target: Path, shortest_us: float) -> None:
    documents = [json.loads(turn.read_text(encoding="utf-8")) for turn in turns]
    events = [event for document in documents for event in slim(document["traceEvents"], shortest_us)]
    turns[0].write_text(json.dumps(documents[0] | {"traceEvents": events}), encoding="utf-8")
    publish(turns[0], target)


def record(job: Pair, folder: Path, rank: int = 0) -> None:
    torch.set_num_threads(1)
    repeats = TURNS[job.device]
    steps = [job.build(changed) for changed in (False, True)]
    for step in steps * UNRECORDED_STEPS:
        step()
    with tempfile.TemporaryDirectory() as scratch:
        turns = [Path(scratch, f"{number}.json") for number in range(2 * repeats)]
        unwritten = iter(turns)
        with profile(
            activities=[ProfilerActivity.CPU] + [ProfilerActivity.CUDA] * (job.device == "cuda"),
            schedule=schedule(wait=UNRECORDED_STEPS - 3, warmup=3, active=RECORDED_STEPS, repeat=len(turns)),
            on_trace_ready=lambda done: done.export_chrome_trace(str(next(unwritten))),
        ) as profiler:
            for step in steps * repeats:
                for _ in range(UNRECORDED_STEPS + RECORDED_STEPS):
                    step()
                    profiler.step()
        for first, side in enumerate(SIDES):
            shortest_us = SHORTEST_OPERATOR_US.get((job.device, side), 0)
            join_turns(turns[first::2], folder / side / f"rank{rank}.json.gz", shortest_us)


def record_rank(rank: int, number: int, port: int, folder: Path) -> None:
    job = PAIRS[number]
    if job.ranks > 1:
        distributed.init_process_group("gloo", init_method=f"tcp://127.0.0.1:{port}", rank=rank, world_size=job.ranks)
    record(job, folder, rank)
    if job.ranks > 1:
        distributed.destroy_process_group()


def main(folder: Path, names: list[str]) -> None:
    os.environ.update(KEEP_FREED_MEMORY)
    for number, job in enumerate(PAIRS):
        can_run = job.device == "cpu" or torch.cuda.is_available()
        if not can_run or (names and job.name not in names):
            continue
        design = {"story": job.story, "change": job.change, "subtracted": job.subtracted or job.change}
        (folder / job.name).mkdir(parents=True, exist_ok=True)
        (folder / job.name / "change.json").write_text(json.dumps(design, indent=1) + "\n")
        torch.multiprocessing.spawn(record_rank, args=(number, free_port(), folder / job.name), nprocs=job.ranks)
        print("recorded", job.name, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="the pairs to record; all if none is named")
    arguments = parser.parse_args()
    main(arguments.folder, arguments.names)
