"""The clusters of a graph while they are being merged, and the eight rules of Ascend's partitioner."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from profwidgets.analysis.fusion import cluster as clustering
from profwidgets.analysis.fusion.cluster import CALLER, Cluster
from profwidgets.analysis.fusion.detours import Levels
from profwidgets.analysis.fusion.stand_ins import TypeTable, single_clusters
from profwidgets.meaning.operator_types import short_type
from profwidgets.model.collector import collector_paused
from profwidgets.model.graph import Graph, chain_text
from profwidgets.model.tensors import UNKNOWN_AXIS, Shape, shape_text

MAX_CAST_RATIO = 2  # the compiler's own limit

Merge: TypeAlias = tuple[int, int]
"""The ids of a producer and of the consumer that absorbed it."""


@dataclass(frozen=True)
class Settings:
    max_instructions: int
    max_io: int
    types: TypeTable


class Refusal(NamedTuple):
    rule: str
    reason: str


class Partition:
    """Starts with a cluster for each node, and then makes the `merges`, which are taken to obey the rules."""

    @collector_paused()
    def __init__(self, graph: Graph, settings: Settings, merges: Iterable[Merge] = ()) -> None:
        self.settings = settings
        ids = graph.nodes["id"].tolist()
        self.op_types = dict(zip(ids, graph.nodes["op_type"].tolist(), strict=True))
        self.readers: dict[int, list[int | None]] = {id_: [] for id_ in ids}
        producers: dict[int, list[int]] = {id_: [] for id_ in ids}
        edges = list(zip(*(graph.edges[name].tolist() for name in ("source", "target", "is_control")), strict=True))
        for source, target, is_control in edges:
            if not is_control:
                self.readers[source].append(target)
                producers[target].append(source)
        for id_, is_output in zip(ids, graph.nodes["is_output"].tolist(), strict=True):
            if is_output or not self.readers[id_]:
                self.readers[id_].append(CALLER)

        self.clusters = {single.id: single for single in single_clusters(graph, settings.types, producers)}
        for source, target, _ in edges:
            clustering.add_edge(self.clusters[source], self.clusters[target])
        self.levels = Levels(self.clusters)
        self.merges = list(merges)
        for producer, consumer in self.merges:
            clustering.absorb(self.clusters[producer], self.clusters[consumer], self.clusters, self.readers)
        if self.merges:
            self.levels.recount()

    @collector_paused()
    def merge_greedily(self) -> dict[tuple[int, int], str]:
        """Make the compiler's one pass. Return the rule that stopped each edge between two fusible nodes."""
        stopped: dict[tuple[int, int], str] = {}
        place = {id_: place for place, id_ in enumerate(self.clusters)}
        for id_ in place:
            consumer = self.clusters[id_]
            if not consumer.enabled:
                continue
            own_inputs = consumer.in_nodes
            # The nearest feeder goes first: an earlier one may reach the consumer through it.
            for feeder in sorted(consumer.inputs, key=place.__getitem__, reverse=True):
                producer = self.clusters[feeder]
                if not producer.enabled or not (connecting := own_inputs & producer.out_nodes):
                    continue
                if refusal := next(self.refusals(producer, consumer), None):
                    stopped.update({(node, id_): refusal.rule for node in connecting})
                else:
                    self.levels.make_room(producer, consumer)
                    clustering.absorb(producer, consumer, self.clusters, self.readers)
                    self.merges.append((feeder, id_))
        return stopped

    def refusals(self, producer: Cluster, consumer: Cluster) -> Iterator[Refusal]:
        """Yield the rules that merging the two would break, in their order."""
        for rule, check in RULES.items():
            if reason := check(self, producer, consumer):
                yield Refusal(rule, reason)
                if not (producer.enabled and consumer.enabled):
                    return

    def path_text(self, path: list[int]) -> str:
        return chain_text([f"{short_type(self.op_types[id_])} #{id_}" for id_ in path])


def _both_fusible(_: Partition, producer: Cluster, consumer: Cluster) -> str:
    return producer.obstacle or consumer.obstacle


def _same_loop(_: Partition, producer: Cluster, consumer: Cluster) -> str:
    if producer.scope != consumer.scope:
        return f"one runs in {producer.scope or 'the main graph'} and the other in {consumer.scope or 'the main graph'}"
    if _may_be_equal(producer.loop_axis, consumer.loop_axis):
        return ""
    return f"one loops over [{shape_text(producer.loop_axis)}] and the other over [{shape_text(consumer.loop_axis)}]"


def _may_be_equal(first: Shape | None, second: Shape | None) -> bool:
    if first == second or first is None or second is None:
        return True
    return len(first) == len(second) and all(
        axes[0] == axes[1] or (UNKNOWN_AXIS in axes and 1 not in axes) for axes in zip(first, second, strict=True)
    )


def _few_instructions(partition: Partition, producer: Cluster, consumer: Cluster) -> str:
    total, limit = producer.instructions + consumer.instructions, partition.settings.max_instructions
    return f"together they have {total} instructions, and max_instructions is {limit}" if total > limit else ""


def _same_repeats(_: Partition, producer: Cluster, consumer: Cluster) -> str:
    if not producer.repeats or not consumer.repeats or producer.repeats == consumer.repeats:
        return ""
    return f"their broadcasts have the repeats [{shape_text(producer.repeats)}] and [{shape_text(consumer.repeats)}]"


def _casts_at_the_ends(_: Partition, producer: Cluster, consumer: Cluster) -> str:
    if not consumer.widened.isdisjoint(producer.out_nodes):
        return "a widening cast can only open a cluster"
    return "" if producer.narrowing.isdisjoint(consumer.in_nodes) else "a narrowing cast can only close a cluster"


def _close_cast_widths(_: Partition, producer: Cluster, consumer: Cluster) -> str:
    sizes = producer.cast_sizes | consumer.cast_sizes
    if not sizes or max(sizes) <= MAX_CAST_RATIO * min(sizes):
        return ""
    return f"their casts span {8 * min(sizes)} to {8 * max(sizes)} bits, more than a factor of {MAX_CAST_RATIO}"


def _few_inputs_and_outputs(partition: Partition, producer: Cluster, consumer: Cluster) -> str:
    in_nodes, out_nodes = clustering.merged_boundary(producer, consumer, partition.readers)
    inputs, limit = len(in_nodes) + producer.unlinked_inputs + consumer.unlinked_inputs, partition.settings.max_io
    if inputs + len(out_nodes) <= limit:
        return ""
    return f"together they have {inputs} + {len(out_nodes)} inputs and outputs, and max_io is {limit}"


def _no_cycle(partition: Partition, producer: Cluster, consumer: Cluster) -> str:
    path = partition.levels.detour(producer, consumer)
    return f"the path {partition.path_text(path)} would become a cycle" if path else ""


RULES: dict[str, Callable[[Partition, Cluster, Cluster], str]] = {
    "fusible": _both_fusible,
    "loop axis": _same_loop,
    "instructions": _few_instructions,
    "repeats": _same_repeats,
    "cast position": _casts_at_the_ends,
    "cast width": _close_cast_widths,
    "inputs and outputs": _few_inputs_and_outputs,
    "cycle": _no_cycle,
}
"""Each returns why a producer may not join its consumer, or the empty text."""
