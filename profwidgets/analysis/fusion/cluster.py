"""A set of operators that can run as one kernel, and what joining two of them means."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from profwidgets.model.tensors import Shape, shape_text

CALLER = None
"""Among the readers of a node: whoever uses its result after the graph has run."""


@dataclass(slots=True, eq=False, repr=False)
class Cluster:
    """Operators that run as one kernel. Nodes and clusters are named by their ids.

    Attributes:
        id: The id of the node that it grew from, which is its last.
        nodes: Its nodes, producers first, as the keys of a dict.
        inputs, outputs: The clusters that feed it, and those that it feeds.
        in_nodes: The nodes outside it that it reads, constant scalars excepted.
        out_nodes: Its nodes that are read from outside, or whose result leaves the graph.
        instructions: The sum of its nodes' instruction counts.
        repeats: Its vectorized repeats; empty unless it holds a broadcast.
        obstacle: Why vector fusion is not enabled for it; empty if it is.
        scope, loop_axis: The loop that it runs in. An axis of None is unknown.
        unlinked_inputs: How many more inputs it has, whose producers are not known.
        cast_sizes: The bytes per element of what its casts read and write.
        widened, narrowing: The nodes that its widening casts read, and its narrowing casts.
    """

    id: int
    nodes: dict[int, None]
    in_nodes: frozenset[int] = frozenset()
    out_nodes: frozenset[int] = frozenset()
    instructions: int = 1
    repeats: Shape = ()
    obstacle: str = ""
    scope: str = ""
    loop_axis: Shape | None = None
    unlinked_inputs: int = 0
    cast_sizes: frozenset[int] = frozenset()
    widened: frozenset[int] = frozenset()
    narrowing: frozenset[int] = frozenset()
    inputs: set[int] = field(default_factory=set)
    outputs: set[int] = field(default_factory=set)

    @property
    def enabled(self) -> bool:
        """Whether vector fusion is enabled for it."""
        return not self.obstacle

    def __repr__(self) -> str:
        return (
            f"Cluster {self.id}: nodes {list(self.nodes)}, inputs {sorted(self.inputs)}, "
            f"outputs {sorted(self.outputs)}, in-nodes {sorted(self.in_nodes)}, out-nodes {sorted(self.out_nodes)}, "
            f"instructions {self.instructions}, repeats [{shape_text(self.repeats or None)}], "
            f"vector fusion {'enabled' if self.enabled else 'disabled'}"
        )


def add_edge(producer: Cluster, consumer: Cluster) -> None:
    producer.outputs.add(consumer.id)
    consumer.inputs.add(producer.id)


def remove_edge(producer: Cluster, consumer: Cluster) -> None:
    producer.outputs.discard(consumer.id)
    consumer.inputs.discard(producer.id)


def merged_boundary(
    producer: Cluster, consumer: Cluster, readers: Mapping[int, Sequence[int | None]]
) -> tuple[frozenset[int], frozenset[int]]:
    """Return the in-nodes and the out-nodes that the two would have as one."""
    still_read = (
        node
        for node in producer.out_nodes
        if any(reader not in consumer.nodes and reader not in producer.nodes for reader in readers[node])
    )
    return (producer.in_nodes | consumer.in_nodes) - producer.out_nodes, consumer.out_nodes.union(still_read)


def absorb(
    producer: Cluster, consumer: Cluster, clusters: dict[int, Cluster], readers: Mapping[int, Sequence[int | None]]
) -> None:
    """Merge `producer` into `consumer`, and take it out of `clusters`."""
    consumer.in_nodes, consumer.out_nodes = merged_boundary(producer, consumer, readers)
    remove_edge(producer, consumer)
    for feeder in [clusters[id_] for id_ in producer.inputs]:
        remove_edge(feeder, producer)
        add_edge(feeder, consumer)
    for reader in [clusters[id_] for id_ in producer.outputs]:
        remove_edge(producer, reader)
        add_edge(consumer, reader)
    # A chain grows at its end, so it is the producer's nodes that are worth not copying.
    producer.nodes.update(consumer.nodes)
    consumer.nodes = producer.nodes
    consumer.instructions += producer.instructions
    consumer.unlinked_inputs += producer.unlinked_inputs
    consumer.repeats = producer.repeats or consumer.repeats
    if consumer.loop_axis is None:
        consumer.loop_axis = producer.loop_axis
    if producer.cast_sizes:
        consumer.cast_sizes |= producer.cast_sizes
        consumer.widened |= producer.widened
        consumer.narrowing |= producer.narrowing
    del clusters[producer.id]
