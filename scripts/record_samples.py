"""Record the profiles behind `profwidgets.sample`.

    pip install torch numpy
    python scripts/record_samples.py profwidgets/samples

Needs an otherwise idle machine with four cores or more. The CUDA pair is recorded where a GPU is found.
"""

import argparse
import math
import socket
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from scrub import publish
from torch import Tensor, distributed, nn
from torch.nn import functional
from torch.profiler import ExecutionTraceObserver, ProfilerActivity, profile, schedule
from torch.utils.data import DataLoader, Dataset

WORLD_SIZE = 4
SLOW_RANK = 2
WARM_UP_STEPS = 20


@dataclass(frozen=True)
class Job:
    device: str = "cpu"
    layers: int = 2
    width: int = 128
    tokens: int = 128
    batch: int = 8
    vocabulary: int = 512
    attention_dropout: float = 0.0
    fused_attention: bool = True
    seconds_per_item: float = 0.0


class Tokens(Dataset[Tensor]):
    """Random token ids, from storage that takes `job.seconds_per_item` to answer."""

    def __init__(self, job: Job) -> None:
        self.delay = job.seconds_per_item
        self.rows = torch.randint(job.vocabulary, (job.batch * 64, job.tokens + 1))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Tensor:
        if self.delay:
            time.sleep(self.delay)
        return self.rows[index]


class Gelu(nn.Module):
    """GELU written out as single operations, as many model files have it."""

    def forward(self, x: Tensor) -> Tensor:
        return 0.5 * x * (1.0 + torch.tanh(math.sqrt(2.0 / math.pi) * (x + 0.044715 * torch.pow(x, 3.0))))


class Attention(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job
        self.qkv = nn.Linear(job.width, 3 * job.width)
        self.out = nn.Linear(job.width, job.width)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.qkv(x).unflatten(-1, (3, -1, 32)).permute(2, 0, 3, 1, 4)
        if self.job.fused_attention:
            mixed = functional.scaled_dot_product_attention(query, key, value, dropout_p=self.job.attention_dropout)
        else:
            mixed = torch.softmax(query / math.sqrt(32) @ key.mT, dim=-1) @ value
        return self.out(mixed.transpose(1, 2).flatten(2))


class Block(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.LayerNorm(job.width), nn.LayerNorm(job.width)
        self.attention = Attention(job)
        self.mlp = nn.Sequential(nn.Linear(job.width, 4 * job.width), Gelu(), nn.Linear(4 * job.width, job.width))

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.attention_norm(x))
        return x + self.mlp(self.mlp_norm(x))


class Transformer(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.embedding = nn.Embedding(job.vocabulary, job.width)
        self.blocks = nn.Sequential(*(Block(job) for _ in range(job.layers)))
        self.head = nn.Linear(job.width, job.vocabulary)

    def forward(self, ids: Tensor) -> Tensor:
        return self.head(self.blocks(self.embedding(ids)))


def training_step(job: Job) -> Callable[[], None]:
    torch.manual_seed(0)
    model: nn.Module = Transformer(job).to(job.device, torch.bfloat16 if job.device == "cuda" else torch.float32)
    if distributed.is_initialized():
        model = nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, foreach=True)
    batches = iter(DataLoader(Tokens(job), batch_size=job.batch))

    def step() -> None:
        ids = next(batches).to(job.device)
        optimizer.zero_grad()
        functional.cross_entropy(model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten()).backward()
        optimizer.step()

    return step


def record(job: Job, target: Path, *, steps: int, detailed: bool = False, graph: Path | None = None) -> None:
    """Profile `steps` steps of `job`; `detailed` adds stacks and memory, `graph` an execution trace."""
    torch.set_num_threads(1)
    step = training_step(job)
    with tempfile.TemporaryDirectory() as folder:
        trace, operators = Path(folder, "trace.json"), Path(folder, "graph.json")
        with profile(
            activities=[ProfilerActivity.CPU] + [ProfilerActivity.CUDA] * (job.device == "cuda"),
            schedule=schedule(wait=WARM_UP_STEPS - 2, warmup=2, active=steps, repeat=1),
            on_trace_ready=lambda done: done.export_chrome_trace(str(trace)),
            record_shapes=True,
            with_stack=detailed,
            profile_memory=detailed,
            execution_trace_observer=ExecutionTraceObserver().register_callback(str(operators)) if graph else None,
        ) as profiler:
            for _ in range(WARM_UP_STEPS + steps):
                step()
                profiler.step()
        publish(trace, target)
        if graph:
            publish(operators, graph)


def record_rank(rank: int, port: int, folder: Path) -> None:
    distributed.init_process_group("gloo", init_method=f"tcp://127.0.0.1:{port}", rank=rank, world_size=WORLD_SIZE)
    job = Job(seconds_per_item=0.003 if rank == SLOW_RANK else 0.0)
    record(job, folder / f"rank{rank}.json.gz", steps=5)
    distributed.destroy_process_group()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def main(folder: Path) -> None:
    record(Job(), folder / "before.json.gz", steps=6, detailed=True)
    # Any attention dropout takes the CPU off its flash-attention kernel.
    record(Job(attention_dropout=0.1), folder / "after.json.gz", steps=6, detailed=True)
    record(Job(), folder / "graph" / "trace.json.gz", steps=1, graph=folder / "graph" / "operators.json.gz")
    torch.multiprocessing.spawn(record_rank, args=(free_port(), folder / "slow-rank"), nprocs=WORLD_SIZE)
    if torch.cuda.is_available():
        large = Job(device="cuda", width=1024, tokens=1024, batch=16, vocabulary=8192)
        record(large, folder / "cuda-before.json.gz", steps=5, detailed=True)
        record(replace(large, fused_attention=False), folder / "cuda-after.json.gz", steps=5, detailed=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
