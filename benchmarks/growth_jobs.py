"""Synthetic training jobs as Kineto traces, which can grow in one way at a time."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

Event = dict[str, Any]
OPERATORS = ("aten::mm", "aten::add", "aten::relu", "aten::mul")
MAIN_THREAD, BACKWARD_THREAD, COMPUTE_STREAM, COMMUNICATION_STREAM = 1, 2, 10, 7
LAYERS_PER_ALL_REDUCE = 20
TENSOR_BYTES = 2**20
KERNEL_US = 30


@dataclass(frozen=True)
class Job:
    """A step loads data, runs its layers forward and backward with some all-reduces, and waits for the device.

    Attributes:
        stages: Of a pipeline: 1 or 2.
        layers: In a step. Each is a call of a module with one operator, which allocates and launches one kernel.
        modules, names, streams: How many different ones the layers of a step go through. A module's class has a name
            of its own for each operator's.
        shapes: How many different ones the layers of all steps go through.
        threads: The backward pass goes through so many.
        depth: The user's functions around each operator.
        overlap: How many kernels of one stream run at a time, none of them within another.
        trains: If not, a step is the forward pass alone, and the host is the limit: it never waits.
        is_changed: The candidate of a comparison: a tenth of the layers is slower, and a tenth calls another operator.
    """

    ranks: int = 1
    stages: int = 1
    steps: int = 3
    layers: int = 4
    modules: int = 4
    names: int = len(OPERATORS)
    shapes: int = 1
    streams: int = 1
    threads: int = 1
    depth: int = 1
    overlap: int = 1
    trains: bool = True
    is_changed: bool = False

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        group = {"pg_name": "0", "pg_desc": "default_pg", "ranks": list(range(self.ranks))}
        for rank in range(self.ranks):
            trace = {
                "deviceProperties": [{"id": 0, "name": "NVIDIA H100 80GB HBM3"}],
                "distributedInfo": {"backend": "nccl", "rank": rank, "world_size": self.ranks, "pg_config": [group]},
                "traceEvents": list(_Rank(self, rank).events()),
            }
            (folder / f"rank{rank}.json").write_bytes(msgspec.json.encode(trace))


class _Rank:
    """Times are in microseconds. Ranks differ only in their kernels' times, which their all-reduces make up for."""

    def __init__(self, job: Job, rank: int) -> None:
        self.job, self.rank, self.dice, self.ids = job, rank, random.Random(rank), count(1)
        self.now = self.device_free = 1_000
        self.allocated = 0

    def events(self) -> Iterator[Event]:
        for step in range(self.job.steps):
            start, first = self.now, step * self.job.layers
            self.now += 200
            yield self.since(start, "user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__")
            for layer in range(self.job.layers):
                yield from self.forward(layer, first + layer)
            if self.job.trains:
                yield from self.rest_of_training(first)
            yield self.since(start, "user_annotation", f"ProfilerStep#{step}")

    def rest_of_training(self, first: int) -> Iterator[Event]:
        yield from self.hand_over(from_stage=0)
        for layer in reversed(range(self.job.layers)):
            yield from self.backward(layer, first + layer)
            if layer % LAYERS_PER_ALL_REDUCE == 0:
                yield from self.collective("allreduce", {})
        yield from self.hand_over(from_stage=1)
        asked, self.now = self.now, max(self.now, self.device_free) + 5
        yield self.since(asked, "cuda_runtime", "cudaDeviceSynchronize")

    def forward(self, layer: int, sequence: int) -> Iterator[Event]:
        module = f"nn.Module: Layer{layer % self.job.names}_{layer % self.job.modules}"
        # An object's address makes a name differ from rank to rank.
        built_in = f"<built-in method run of Tensor object at 0x7f{self.rank:04x}{layer % self.job.modules:06x}>"
        frames = [module, *(f"model.py({n + 1}): part_{n}" for n in range(self.job.depth)), built_in]
        start = self.now
        self.now += len(frames)
        yield self.allocation(layer, TENSOR_BYTES, MAIN_THREAD)
        yield from self.operator(layer, sequence, MAIN_THREAD, {"Sequence number": sequence, "Fwd thread id": 0})
        for level, name in reversed(list(enumerate(frames))):
            self.now += 1
            yield self.since(start + level, "python_function", name)

    def backward(self, layer: int, sequence: int) -> Iterator[Event]:
        start, thread = self.now, BACKWARD_THREAD + layer % self.job.threads
        self.now += 1
        yield self.allocation(layer, -TENSOR_BYTES, thread)
        yield from self.operator(layer, sequence, thread, {})
        self.now += 1
        node = f"autograd::engine::evaluate_function: {self.name_of(layer).partition('::')[2].title()}Backward0"
        yield self.since(start, "cpu_op", node, thread, {"Sequence number": sequence, "Fwd thread id": 1})

    def name_of(self, layer: int) -> str:
        number = (layer + (self.job.is_changed and layer % 10 == 3)) % self.job.names
        return OPERATORS[number] if number < len(OPERATORS) else f"custom::op{number}x"

    def operator(self, layer: int, sequence: int, thread: int, arguments: Event) -> Iterator[Event]:
        start, name, rows = self.now, self.name_of(layer), 64 + sequence % self.job.shapes
        shapes = [[rows, 64], [64, 64] if name == "aten::mm" else [rows, 64]]
        length = KERNEL_US if self.job.trains else KERNEL_US // 10
        if self.job.is_changed and layer % 10 == 0:
            length += length // 3
        stream = COMPUTE_STREAM + layer % self.job.streams
        yield from self.launch(f"{name.partition('::')[2]}_kernel", thread, stream, length, {})
        inputs = {"Input Dims": shapes, "Input type": ["float", "float"]}
        yield self.since(start, "cpu_op", name, thread, arguments | inputs)

    def hand_over(self, from_stage: int) -> Iterator[Event]:
        if self.job.stages > 1:
            peer = self.rank ^ 1
            is_sender = self.rank % 2 == from_stage
            yield from self.collective(*(("send", {"Dst Rank": peer}) if is_sender else ("recv", {"Src Rank": peer})))

    def collective(self, name: str, peer: Event) -> Iterator[Event]:
        message = {"Collective name": name, "In msg nelems": 2**18, "dtype": "Float", "Process Group Name": "0"}
        yield from self.launch("ncclDevKernel_Generic", BACKWARD_THREAD, COMMUNICATION_STREAM, 100, message | peer)

    def launch(self, name: str, thread: int, stream: int, length: int, arguments: Event) -> Iterator[Event]:
        called, link = self.now + 2, {"correlation": next(self.ids)}
        self.now += 7
        yield self.since(called, "cuda_runtime", "cudaLaunchKernel", thread, link)
        self.now += 3
        start = max(self.now, self.device_free) + 1
        self.device_free = start + length
        early = self.dice.random() if stream != COMMUNICATION_STREAM else 0
        duration = round(length - early + KERNEL_US * (self.job.overlap - 1), 3)
        span = {"ph": "X", "cat": "kernel", "name": name, "pid": 0, "tid": stream, "ts": start, "dur": duration}
        yield span | {"args": {"device": 0, "stream": stream} | link | arguments}

    def allocation(self, layer: int, size: int, thread: int) -> Event:
        self.allocated += size
        sample = {"Device Type": 1, "Device Id": 0, "Addr": (layer + 1) * TENSOR_BYTES, "Bytes": size}
        sample |= {"Total Allocated": self.allocated, "Total Reserved": self.job.layers * TENSOR_BYTES}
        instant = {"ph": "i", "cat": "cpu_instant_event", "name": "[memory]", "pid": 1}
        return instant | {"tid": self.thread_id(thread), "ts": self.now + 1, "args": sample}

    def since(self, start: int, cat: str, name: str, thread: int = MAIN_THREAD, args: Event | None = None) -> Event:
        span = {"ph": "X", "cat": cat, "name": name, "pid": 1, "ts": start, "dur": self.now - start}
        return span | {"tid": self.thread_id(thread), "args": args or {}}

    def thread_id(self, thread: int) -> int:
        return 10_000 * (self.rank + 1) + thread
