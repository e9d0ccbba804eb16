"""Record the small CPU jobs that the tests of efficiency, memory and findings read. It needs PyTorch."""

import json
import tempfile
from pathlib import Path

import torch
from scrub import publish
from torch import nn
from torch.nn import functional
from torch.profiler import profile, schedule
from torch.utils.flop_counter import FlopCounterMode, sdpa_backward_flop_count, sdpa_flop_count

ROOT = Path(__file__).resolve().parent.parent
TESTS = ROOT / "tests" / "analysis"
HISTORY = []


class Net(nn.Module):
    """Strided, grouped and transposed convolutions, then grouped-query attention and plain products."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 32, 5, stride=2, padding=2),
            nn.Conv2d(32, 64, 3, padding=2, dilation=2, groups=4),
            nn.ConvTranspose2d(64, 128, 2, stride=2),
        )
        self.query, self.key, self.head = nn.Linear(128, 128), nn.Linear(128, 64), nn.Linear(128, 100)

    def forward(self, images):
        tokens = self.stem(images).flatten(2).transpose(1, 2).contiguous()
        query, key = (layer(tokens).unflatten(2, (-1, 32)).transpose(1, 2) for layer in (self.query, self.key))
        mixed = functional.scaled_dot_product_attention(query, key, key, enable_gqa=True).transpose(1, 2).flatten(2)
        return self.head(mixed @ (tokens.transpose(1, 2) @ tokens))


def remember(output):
    HISTORY.append(output.detach().clone())


def record(path, step, steps, **options):
    with profile(schedule=schedule(wait=0, warmup=1, active=steps, repeat=1), **options) as profiler:
        for number in range(steps + 1):
            step(number)
            profiler.step()
    with tempfile.TemporaryDirectory() as folder:
        profiler.export_chrome_trace(f"{folder}/trace.json")
        publish(Path(folder, "trace.json"), path)


def counted_step():
    net, images = Net(), torch.randn(4, 3, 16, 16)
    record(
        TESTS / "efficiency/recorded/step.json.gz",
        lambda _: net(images).square().mean().backward(),
        1,
        record_shapes=True,
    )
    # The counter knows the formulas of attention, but not that the CPU's operators are attention.
    aten = torch.ops.aten
    known = {
        aten._scaled_dot_product_flash_attention_for_cpu: lambda q, k, v, *_, **__: sdpa_flop_count(q, k, v),
        aten._scaled_dot_product_flash_attention_for_cpu_backward: lambda g, q, k, v, *_, **__: (
            sdpa_backward_flop_count(g, q, k, v)
        ),
    }
    with FlopCounterMode(display=False, custom_mapping=known) as counter:
        net(images).square().mean().backward()
    counts = {str(name).replace(".", "::"): flops for name, flops in counter.get_flop_counts()["Global"].items()}
    (TESTS / "efficiency/recorded/flop_counter.json").write_text(json.dumps(counts, indent=1) + "\n")


def leak():
    layer, batch = nn.Linear(256, 1024), torch.randn(256, 256)

    def step(leaks):
        output = layer(batch).relu()
        output.sum().backward()
        layer.zero_grad()
        if leaks:
            remember(output)

    for name, leaks in (("sound", False), ("leak", True)):
        path = TESTS / f"memory/recorded/{name}.json.gz"
        record(path, lambda _, leaks=leaks: step(leaks), 4, profile_memory=True, with_stack=True)


def recompilation():
    compiled = torch.compile(lambda values: values.sin() + 1, backend="eager", dynamic=False)
    record(TESTS / "findings/recorded/recompiling.json.gz", lambda number: compiled(torch.ones(8 + number)), 3)


if __name__ == "__main__":
    torch.set_num_threads(1)
    counted_step()
    leak()
    recompilation()
