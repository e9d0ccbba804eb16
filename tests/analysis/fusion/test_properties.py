"""Random graphs, checked against a slow and literal reading of the rules."""

import random
from contextlib import suppress
from graphlib import TopologicalSorter

import pandas as pd
import pytest
from analysis.fusion.synthetic import graph_of, node
from hypothesis import given
from hypothesis import strategies as st

import profwidgets as pw

BITS = {"int8": 8, "float16": 16, "float": 32}


def random_nodes(dice):
    nodes = []
    for place in range(dice.randint(2, 40)):
        op_type = dice.choice(["Add"] * 8 + ["MatMul", "MatMul", "Cast", "Cast", "Data"])
        sources = [] if op_type == "Data" else dice.sample(range(place), min(place, dice.randint(1, 3)))
        columns = {"shape": dice.choice(["8"] * 9 + ["4"]), "instructions": dice.randint(1, 3)}
        columns |= {"input_dtype": dice.choice(list(BITS)), "dtype": dice.choice(list(BITS))}
        nodes.append(node(op_type, *sources, **columns, repeats=dice.choice([""] * 6 + ["2", "3"])))
    return nodes


def as_graph(nodes):
    return graph_of(**{str(id_): n | {"sources": list(map(str, n["sources"]))} for id_, n in enumerate(nodes)})


class Reference:
    """Works everything out from scratch, from the members of each cluster."""

    def __init__(self, nodes, max_instructions, max_io):
        self.nodes, self.max_instructions, self.max_io = nodes, max_instructions, max_io
        self.edges = [(source, target) for target, n in enumerate(nodes) for source in n["sources"]]

    def in_nodes(self, members):
        return {source for source, target in self.edges if target in members and source not in members}

    def out_nodes(self, members):
        unread = members - {source for source, _ in self.edges}
        return unread | {source for source, target in self.edges if source in members and target not in members}

    def widening(self, id_):
        n = self.nodes[id_]
        return BITS[n["dtype"]] - BITS[n["input_dtype"]] if n["op_type"] == "Cast" else 0

    def allows(self, members):
        nodes = [self.nodes[id_] for id_ in members]
        casts = [n for n in nodes if n["op_type"] == "Cast" and n["dtype"] != n["input_dtype"]]
        bits = [BITS[n[side]] for n in casts for side in ("dtype", "input_dtype")] or [1]
        inner = [(source, target) for source, target in self.edges if {source, target} <= members]
        return (
            all(n["op_type"] in ("Add", "Cast") for n in nodes)
            and len({n["shape"] for n in nodes}) == 1
            and sum(n["instructions"] for n in nodes) <= self.max_instructions
            and len({n["repeats"] for n in nodes} - {""}) <= 1
            and not any(self.widening(source) < 0 or self.widening(target) > 0 for source, target in inner)
            and max(bits) <= 2 * min(bits)
            and len(self.in_nodes(members)) + len(self.out_nodes(members)) <= self.max_io
        )

    def is_acyclic(self, owner):
        sorter = TopologicalSorter()
        for source, target in self.edges:
            if owner[source] != owner[target]:
                sorter.add(owner[target], owner[source])
        with suppress(ValueError):
            sorter.prepare()
            return True
        return False

    def merged(self, owner, producer, consumer):
        """Return the cluster of each node after the merge, or None if a rule forbids it."""
        after = [consumer if cluster == producer else cluster for cluster in owner]
        members = {id_ for id_, cluster in enumerate(after) if cluster == consumer}
        return after if self.allows(members) and self.is_acyclic(after) else None

    def greedy(self):
        owner = list(range(len(self.nodes)))
        for consumer, n in enumerate(self.nodes):
            for producer in sorted({owner[source] for source in n["sources"]}, reverse=True):
                owner = self.merged(owner, producer, consumer) or owner
        return owner


def check(fusion, reference):
    owner = fusion.nodes["cluster"].tolist()
    clusters = [fusion.cluster(id_) for id_ in fusion.clusters["id"]]
    assert sorted(id_ for cluster in clusters for id_ in cluster.nodes) == list(range(len(reference.nodes)))
    assert reference.is_acyclic(owner)
    edges = {(owner[source], owner[target]) for source, target in reference.edges if owner[source] != owner[target]}
    assert {(cluster.id, other) for cluster in clusters for other in cluster.outputs} == edges
    assert {(other, cluster.id) for cluster in clusters for other in cluster.inputs} == edges
    assert set(zip(fusion.edges["source"], fusion.edges["target"], strict=True)) == edges
    assert (fusion.edges[["rule", "reason"]] != "").all(axis=None)
    for cluster in clusters:
        members, order = set(cluster.nodes), list(cluster.nodes)
        assert {owner[id_] for id_ in members} == {cluster.id}
        assert all(order.index(a) < order.index(b) for a, b in reference.edges if {a, b} <= members)
        assert (cluster.in_nodes, cluster.out_nodes) == (reference.in_nodes(members), reference.out_nodes(members))
        assert cluster.instructions == sum(reference.nodes[id_]["instructions"] for id_ in members)
        assert len(members) == 1 or reference.allows(members)


CASES = given(st.integers(0, 2**32), st.integers(2, 30), st.integers(2, 12))


@CASES
@pytest.mark.newest_only("the pass is plain Python")
def test_the_pass_equals_the_literal_one_in_any_order_of_edges(seed, max_instructions, max_io):
    nodes, limits = random_nodes(random.Random(seed)), {"max_instructions": max_instructions, "max_io": max_io}
    graph = as_graph(nodes)
    fusion = pw.fuse(graph, **limits)
    assert fusion.nodes["cluster"].tolist() == Reference(nodes, **limits).greedy()
    shuffled = pw.fuse(pw.Graph(graph.nodes, graph.edges.sample(frac=1, random_state=0)), **limits)
    pd.testing.assert_frame_equal(shuffled.edges, fusion.edges)


@CASES
@pytest.mark.newest_only("the pass is plain Python")
def test_invariants_hold_after_any_merges_and_splits(seed, max_instructions, max_io):
    dice = random.Random(seed)
    reference = Reference(random_nodes(dice), max_instructions, max_io)
    fusion = pw.fuse(as_graph(reference.nodes), max_instructions=max_instructions, max_io=max_io)
    check(fusion, reference)
    for id_ in fusion.clusters.nlargest(2, "size")["id"]:
        fusion = fusion.split(id_)
    for source, target in dice.sample(reference.edges, min(len(reference.edges), 20)):
        owner = fusion.nodes["cluster"].tolist()
        if owner[source] != owner[target]:
            expected = reference.merged(owner, owner[source], owner[target])
            with suppress(pw.MergeError):
                fusion = fusion.merge(*dice.sample([owner[source], owner[target]], 2))
            assert fusion.nodes["cluster"].tolist() == (expected or owner)
    check(fusion, reference)
