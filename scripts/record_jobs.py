"""Record jobs whose steps or ranks are not all alike: pipelines, experts and a generation loop.

    pip install torch numpy
    python scripts/record_jobs.py FOLDER [NAME...]

Needs an otherwise idle machine with two cores or more.
"""

import argparse
import hashlib
import os
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from scrub import publish
from torch import Tensor, distributed, nn
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.nn import functional
from torch.profiler import ProfilerActivity, profile, record_function, schedule

WIDTH, MICRO_BATCHES, ROWS = 512, 4, 256
WARM_UP_STEPS, STEPS = 6, 4
PIPELINES = {"balanced": (4, 4), "unbalanced": (2, 6), "slow-stage": (4, 4)}  # layers by stage
EXPERTS = {"even-experts": 0.5, "skewed-experts": 0.8}  # the share of tokens that go to the second rank
GENERATIONS = {"short-prompts": 2, "many-prompts": 6}  # requests served in 24 steps

Step = Callable[[], None]


def layers(count: int) -> nn.Module:
    return nn.Sequential(*(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU()) for _ in range(count)))


def pipeline_step(name: str, rank: int) -> Step:
    model = layers(PIPELINES[name][rank])
    stage = PipelineStage(model, rank, 2, torch.device("cpu"))
    plan = Schedule1F1B(stage, MICRO_BATCHES, loss_fn=functional.mse_loss)
    batch = torch.randn(MICRO_BATCHES * ROWS, WIDTH, requires_grad=True)

    def step() -> None:
        model.zero_grad()
        if rank == 0:
            plan.step(batch)
        else:
            plan.step(target=batch.detach())

    return step


def expert_step(name: str, rank: int) -> Step:
    expert, tokens = layers(4), torch.randn(1000, WIDTH)
    sent = [round(1000 * (1 - EXPERTS[name])), round(1000 * EXPERTS[name])]
    received = [sent[rank]] * 2

    @torch.no_grad()
    def step() -> None:
        routed, combined = torch.empty(sum(received), WIDTH), torch.empty_like(tokens)
        distributed.all_to_all_single(routed, tokens, received, sent)
        distributed.all_to_all_single(combined, expert(routed), sent, received)

    return step


def keep_busy() -> None:
    while True:
        hashlib.pbkdf2_hmac("sha256", b"", b"", 10**6)  # it lets go of the interpreter's lock


def record_rank(rank: int, port: int, folder: Path, name: str) -> None:
    torch.set_num_threads(1)
    os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[rank]})
    if name == "slow-stage" and rank == 1:
        # A thread that keeps the same core busy stands in for a throttled device.
        threading.Thread(target=keep_busy, daemon=True).start()
    distributed.init_process_group("gloo", init_method=f"tcp://127.0.0.1:{port}", rank=rank, world_size=2)
    step = pipeline_step(name, rank) if name in PIPELINES else expert_step(name, rank)
    plan = schedule(wait=WARM_UP_STEPS - 2, warmup=2, active=STEPS, repeat=1)
    with profile(activities=[ProfilerActivity.CPU], schedule=plan, record_shapes=True) as profiler:
        for _ in range(WARM_UP_STEPS + STEPS):
            step()
            profiler.step()
    save(profiler, folder / name / f"rank{rank}.json.gz")
    distributed.destroy_process_group()


def iterations(requests: int) -> Iterator[tuple[str, int]]:
    """Yield each iteration's mark, as SGLang writes it, and its tokens."""
    for _ in range(requests):
        yield "step[EXTEND bs=4 toks=512]", 512
        yield from [("step[DECODE bs=4]", 4)] * (24 // requests - 1)


@torch.no_grad()
def record_generation(folder: Path, name: str) -> None:
    torch.set_num_threads(1)
    model: Callable[[Tensor], Tensor] = layers(6)
    inputs = torch.randn(512, WIDTH)
    for _, tokens in iterations(2):
        model(inputs[:tokens])
    with profile(activities=[ProfilerActivity.CPU], record_shapes=True) as profiler:
        for mark, tokens in iterations(GENERATIONS[name]):
            with record_function(mark):
                model(inputs[:tokens]).argmax(-1)
    save(profiler, folder / f"{name}.json.gz")


def save(profiler: profile, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        profiler.export_chrome_trace(str(Path(scratch, "trace.json")))
        publish(Path(scratch, "trace.json"), target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=[*PIPELINES, *EXPERTS, *GENERATIONS])
    given = parser.parse_args()
    for name in given.names:
        if name in GENERATIONS:
            record_generation(given.folder, name)
            continue
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        torch.multiprocessing.spawn(record_rank, args=(port, given.folder, name), nprocs=2)


if __name__ == "__main__":
    main()
