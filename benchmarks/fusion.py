"""How the time to fuse grows with the size of a graph, on synthetic graphs that are hard in different ways.

python benchmarks/fusion.py
"""

import gc
import random
import time
from collections.abc import Callable

import pandas as pd

import profwidgets as pw

REPEATS = {10_000: 5, 100_000: 2}
"""By size. A short run is the more easily disturbed, and a slow one would flatter the ratio."""
Wiring = list[tuple[str, list[int]]]
"""For each node, its type and the earlier nodes that it reads."""


def chain(size: int) -> Wiring:
    return [("Relu", [node - 1] if node else []) for node in range(size)]


def training(size: int) -> Wiring:
    """Every backward layer reads its forward layer, with all deeper layers in between, and all layers read one mask."""
    wiring: Wiring = [("Data", []), ("Mul", [0]), ("MatMul", [0])]
    activations = []
    for _ in range((size - 3) // 8):
        last = len(wiring) - 1
        wiring += [("MatMul", [last]), ("Add", [last + 1, 1]), ("Tanh", [last + 2]), ("Add", [last + 3, last])]
        activations.append(last + 3)
    for activation in reversed(activations):
        last = len(wiring) - 1
        wiring += [("TanhGrad", [last, activation]), ("MatMul", [last + 1]), ("MatMul", [last + 1])]
        wiring.append(("Add", [last + 3, last]))
    return wiring + [("Data", [])] * (size - len(wiring))


def tangle(size: int) -> Wiring:
    """Each node reads up to three others: mostly recent ones, and one in ten from anywhere before."""
    dice = random.Random(0)

    def earlier(node: int) -> int:
        return dice.randrange(0 if dice.random() < 0.1 else max(node - 20, 0), node)

    types = ["Add", "Mul", "Relu", "MatMul"]
    return [
        (dice.choice(types), sorted({earlier(node) for _ in range(dice.randint(1, 3) if node else 0)}))
        for node in range(size)
    ]


def graph_of(wiring: Wiring) -> pw.Graph:
    nodes = pd.DataFrame({"id": range(len(wiring)), "op_type": [op_type for op_type, _ in wiring]})
    edges = [(source, target) for target, (_, sources) in enumerate(wiring) for source in sources]
    return pw.Graph(
        nodes.assign(shape="64,64", dtype="float", written_bytes=16384),
        pd.DataFrame(edges, columns=["source", "target"]).assign(bytes=16384),
    )


def seconds(graph: pw.Graph, repeats: int) -> tuple[float, float]:
    """Return the best times of `fuse` alone, and with all of its tables."""
    alone, whole = [], []
    for _ in range(repeats):
        gc.collect()
        start = time.perf_counter()
        fusion = pw.fuse(graph)
        alone.append(time.perf_counter() - start)
        _ = fusion.nodes, fusion.clusters, fusion.edges, fusion.patterns
        whole.append(time.perf_counter() - start)
        del fusion
    return min(alone), min(whole)


def main() -> None:
    print("| graph | what | 10,000 nodes | 100,000 nodes | ratio |\n| --- | --- | ---: | ---: | ---: |")
    makers: list[Callable[[int], Wiring]] = [chain, training, tangle]
    for make in makers:
        small, large = (seconds(graph_of(make(size)), repeats) for size, repeats in REPEATS.items())
        for what, a, b in zip(("`fuse`", "with its tables"), small, large, strict=True):
            print(f"| {make.__name__} | {what} | {a:.2f} s | {b:.2f} s | {b / a:.1f} |", flush=True)


if __name__ == "__main__":
    main()
