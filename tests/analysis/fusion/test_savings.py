import pandas as pd
import pytest
from analysis.fusion.synthetic import graph_of, node

import profwidgets as pw

SAVINGS = ["saved_launches", "saved_bytes", "saved_ns"]


def savings(**nodes):
    [row] = pw.fuse(graph_of(x=node("Data", time_ns=0), **nodes)).patterns[SAVINGS].to_numpy().tolist()
    return row


def test_a_chain_saves_the_write_and_the_read_of_each_intermediate():
    chain = {
        "a": node("Relu", "x", time_ns=300),
        "b": node("Exp", "a", time_ns=300),
        "c": node("Neg", "b", time_ns=300),
    }
    assert savings(**chain) == [2, 4000, 600]


def test_a_tensor_that_is_needed_outside_is_still_written():
    pair = {"a": node("Relu", "x", time_ns=400), "b": node("Exp", "a", time_ns=400)}
    assert savings(**pair, other=node("MatMul", "a", time_ns=1)) == [1, 1000, 200]
    assert savings(**pair | {"a": pair["a"] | {"is_output": True}}) == [1, 1000, 200]


def test_a_fused_kernel_is_no_faster_than_its_slowest_operator():
    assert savings(a=node("Relu", "x", time_ns=10), b=node("Exp", "a", time_ns=990)) == [1, 2000, 10]


def test_what_is_unknown_is_missing_and_not_zero():
    assert savings(a=node("Relu", "x", time_ns=50), b=node("Exp", "a")) == [1, 2000, pd.NA]
    assert savings(a=node("Relu", "x", time_ns=50, written_bytes=None), b=node("Exp", "a", time_ns=50)) == [
        1,
        pd.NA,
        50,
    ]


def test_repeated_layers_are_one_pattern_and_the_largest_total_is_first():
    nodes, last = {"x": node("Data")}, "x"
    for layer, (first, time) in enumerate([("Tanh", 250), ("Relu", 100), ("Relu", 100), ("Relu", 100)]):
        nodes |= {f"a{layer}": node(first, last, time_ns=time), f"b{layer}": node("Exp", f"a{layer}", time_ns=time)}
        nodes[last := f"m{layer}"] = node("MatMul", f"b{layer}", time_ns=1)
    fusion = pw.fuse(graph_of(**nodes))
    assert fusion.patterns[["pattern", "operators", "count", "saved_ns"]].to_numpy().tolist() == [
        [1, "Relu → Exp", 3, 300],
        [2, "Tanh → Exp", 1, 250],
    ]
    assert fusion.clusters["pattern"].dropna().tolist() == [2, 1, 1, 1]
    assert "estimated 550 ns" in fusion.summary
    assert "Savings are estimates" in fusion._repr_html_()


def test_the_same_operators_wired_differently_are_two_patterns():
    chain = {"a": node("Relu", "x"), "b": node("Relu", "a"), "c": node("Add", "b", "x")}
    fork = {"d": node("Relu", "x"), "e": node("Relu", "x"), "f": node("Add", "d", "e")}
    assert pw.fuse(graph_of(x=node("Data"), **chain, **fork)).patterns["count"].tolist() == [1, 1]


def test_a_graph_puts_producers_first():
    graph = pw.Graph(
        pd.DataFrame({"id": [7, 3], "op_type": ["Exp", "Relu"]}), pd.DataFrame({"source": [3], "target": [7]})
    )
    assert pw.fuse(graph).nodes[["id", "cluster"]].to_numpy().tolist() == [[3, 7], [7, 7]]


@pytest.mark.parametrize(
    ("ids", "edges", "words"),
    [([1, 1], [], "two nodes with the id 1"), ([1], [(1, 2)], "lacks a node"), ([1], [(1, 1)], "cycle: 1 → 1")],
)
def test_tables_that_are_no_graph(ids, edges, words):
    with pytest.raises(pw.ProfileError, match=words):
        pw.Graph(pd.DataFrame({"id": ids, "op_type": "Add"}), pd.DataFrame(edges, columns=["source", "target"]))
