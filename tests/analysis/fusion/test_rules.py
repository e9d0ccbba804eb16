import pandas as pd
import pytest
from analysis.fusion.synthetic import cast, cluster_of, graph_of, groups, node, rule_between

import profwidgets as pw
from profwidgets.analysis.fusion import partition
from profwidgets.analysis.fusion.cluster import Cluster, add_edge, remove_edge

X = {"x": node("Data")}
WEIGHTS = {f"w{number}": node("Data") for number in range(7)}
# In each, one rule alone keeps `p` from joining `c`.
BREAKS = [
    ("fusible", X | {"p": node("MatMul", "x"), "c": node("Relu", "p")}),
    ("fusible", X | {"p": node("Relu", "x"), "c": node("Exp", "p", obstacle="has an innermost stride of 2")}),
    ("fusible", X | {"k": node("Const", shape="scalar"), "p": node("Exp", "k"), "c": node("Add", "p", "x")}),
    ("loop axis", X | {"p": node("Relu", "x"), "c": node("Exp", "p", shape="4,250")}),
    ("loop axis", X | {"p": node("Relu", "x", scope="step 1"), "c": node("Exp", "p", scope="step 2")}),
    ("loop axis", X | {"p": node("Relu", "x", loop_axis="z0"), "c": node("Exp", "p", loop_axis="z1")}),
    ("instructions", X | {"p": node("Relu", "x", instructions=30), "c": node("Exp", "p")}),
    (
        "repeats",
        X | {"p": node("Broadcast", "x", loop_axis="z"), "c": node("Broadcast", "p", loop_axis="z", shape="2,250")},
    ),
    ("cast position", X | {"p": node("Relu", "x"), "c": cast("p", "float16", "float")}),
    ("cast position", X | {"p": cast("x", "float", "float16"), "c": node("Relu", "p")}),
    ("cast width", X | {"p": cast("x", "int8", "float"), "c": node("Relu", "p")}),
    ("cast width", X | {"p": cast("x", "float", "double"), "c": cast("p", "float", "float16")}),
    ("inputs and outputs", X | WEIGHTS | {"p": node("Relu", "x"), "c": node("AddN", "p", *WEIGHTS)}),
    ("cycle", X | {"p": node("Relu", "x"), "m": node("MatMul", "p"), "c": node("Add", "p", "m")}),
]


def test_all_eight_rules_have_a_case():
    assert list(dict(BREAKS)) == list(partition.RULES)
    assert len(partition.RULES) == 8


@pytest.mark.parametrize(("rule", "nodes"), BREAKS, ids=[rule for rule, _ in BREAKS])
def test_a_rule_stops_a_merge_that_happens_without_it(rule, nodes, monkeypatch):
    graph = graph_of(**nodes)
    fusion = pw.fuse(graph)
    assert groups(fusion) == []
    assert rule_between(fusion, "p", "c") == rule
    with pytest.raises(pw.MergeError, match=f"rule: {rule}") as refusal:
        fusion.merge(cluster_of(fusion, "p"), cluster_of(fusion, "c"))
    assert refusal.value.rule == rule

    monkeypatch.delitem(partition.RULES, rule)
    unchecked = partition.Partition(graph, fusion._partition.settings)
    pair = [unchecked.clusters[cluster_of(fusion, name)] for name in "pc"]
    assert list(unchecked.refusals(*pair)) == []


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (X | {"p": node("Relu", "x", instructions=29), "c": node("Exp", "p")}, "p c"),
        (X | {"p": node("Relu", "x"), "c": node("Exp", "p", shape="1,250")}, "p c"),
        (X | {"p": node("Relu", "x", shape="?,8"), "c": node("Exp", "p", shape="batch,8")}, "p c"),
        (X | {"p": cast("x", "float16", "float"), "m": node("Exp", "p"), "c": cast("m", "float", "float16")}, "p m c"),
        (X | WEIGHTS | {"p": node("Relu", "w0"), "c": node("AddN", "p", *WEIGHTS)}, "p c"),
        (X | {"p": node("Relu", "x"), "m": node("Exp", "p"), "c": node("Add", "p", "m")}, "p m c"),
    ],
    ids=["30 instructions", "leading 1", "unknown axis", "casts at both ends", "8 inputs and outputs", "diamond"],
)
def test_what_is_just_allowed(nodes, expected):
    assert groups(pw.fuse(graph_of(**nodes))) == [expected]


def test_constant_scalars_are_not_inputs():
    scalars = {f"k{number}": node("Const", shape="scalar") for number in range(9)}
    fusion = pw.fuse(graph_of(**X, **scalars, p=node("Relu", "x"), c=node("AddN", "p", *scalars)))
    assert fusion.clusters.iloc[-1][["size", "inputs", "outputs"]].tolist() == [2, 1, 1]


def test_a_chain_is_cut_at_the_limit():
    chain = {f"n{place}": node("Relu", f"n{place - 1}") for place in range(1, 71)}
    fusion = pw.fuse(graph_of(n0=node("Data"), **chain))
    assert fusion.clusters["size"].tolist() == [1, 30, 30, 10]
    assert fusion.edges["rule"].tolist() == ["fusible", "instructions", "instructions"]
    assert fusion.with_limits(max_instructions=35, max_io=8).clusters["size"].tolist() == [1, 35, 35]


def test_a_cycle_that_only_an_earlier_merge_makes():
    # No path leads from p to c in the graph itself; once u and v are one cluster, p → uv → m → c does.
    nodes = {"p": node("Relu", "x"), "t": node("MatMul", "p"), "u": node("Exp", "x"), "v": node("Add", "u", "t")}
    fusion = pw.fuse(graph_of(**X, **nodes, m=node("MatMul", "u"), c=node("Add", "p", "m")))
    assert groups(fusion) == ["u v"]
    with pytest.raises(pw.MergeError, match="Relu #1 → MatMul #2 → Add #4 → MatMul #5 → Add #6") as refusal:
        fusion.merge(6, 1)
    assert refusal.value.path == [1, 2, 4, 5, 6]


def test_users_extend_the_table():
    graph = graph_of(**X, p=node("my::rope_", "x"), m=node("Relu", "p"), c=node("Exp", "m"))
    assert groups(pw.fuse(graph)) == ["m c"]
    fusion = pw.fuse(graph, fusible={"my::rope": 5, "aten::exp": 0})
    assert groups(fusion) == groups(fusion.with_limits(max_instructions=6, max_io=8)) == ["p m"]
    assert fusion.cluster(2).instructions == 6


@pytest.mark.parametrize(
    ("op_type", "fuses"), [("Max", True), ("aten::max", False), ("Select", True), ("aten::select", False)]
)
def test_a_word_that_frameworks_use_differently(op_type, fuses):
    assert bool(groups(pw.fuse(graph_of(**X, p=node("Relu", "x"), c=node(op_type, "p"))))) == fuses


@pytest.mark.parametrize("options", [{"max_io": 0}, {"max_instructions": 2.5}, {"fusible": {"Foo": -1}}])
def test_bad_limits(options):
    with pytest.raises(ValueError, match="whole number"):
        pw.fuse(graph_of(**X), **options)


def test_adding_and_removing_an_edge_is_idempotent():
    a, b = Cluster(1, {1: None}), Cluster(2, {2: None})
    for change, expected in [(add_edge, ({2}, {1}))] * 2 + [(remove_edge, (set(), set()))] * 2:
        change(a, b)
        assert (a.outputs, b.inputs) == expected
        assert a.inputs == b.outputs == set()


def test_a_merged_cluster_describes_itself():
    nodes = {"p": node("BroadcastTo", "x"), "q": node("Exp", "p"), "side": node("MatMul", "p"), "y": node("Data")}
    fusion = pw.fuse(graph_of(**X, **nodes, c=node("Add", "q", "y"), after=node("MatMul", "c")))
    assert repr(fusion.cluster(5)) == (
        "Cluster 5: nodes [1, 2, 5], inputs [0, 4], outputs [3, 6], in-nodes [0, 4], out-nodes [1, 5], "
        "instructions 3, repeats [250], vector fusion enabled"
    )


def test_a_lone_node_is_a_vector_function_only_with_an_inline_broadcast():
    graph = graph_of(
        **X, a=node("Add", "x", input_shapes="250;scalar"), b=node("Add", "x", shape="4,250", input_shapes="4,250;250")
    )
    assert pw.fuse(graph).clusters["is_vector_function"].tolist() == [False, False, True]


def test_merge_and_split_leave_the_original_alone():
    fused = pw.fuse(graph_of(**X, a=node("Relu", "x"), b=node("Exp", "a"), c=node("Neg", "b")))
    split = fused.split(3)
    merged = split.merge(2, 1)
    assert [groups(fusion) for fusion in (fused, split, merged)] == [["a b c"], [], ["a b"]]
    assert rule_between(merged, "b", "c") == "split"
    pd.testing.assert_frame_equal(merged.merge(2, 3).clusters, fused.clusters)


@pytest.mark.parametrize(("pair", "words"), [((1, 1), "itself"), ((1, 2), "neither reads"), ((1, 9), "no cluster 9")])
def test_merges_that_make_no_sense(pair, words):
    with pytest.raises(pw.ProfileError, match=words):
        pw.fuse(graph_of(**X, a=node("Relu", "x"), b=node("Exp", "x"))).merge(*pair)
