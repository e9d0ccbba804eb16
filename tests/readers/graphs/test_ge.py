"""No public GE dump exists, so these are synthetic, after the documented format."""

import codecs
import gzip
import json
from contextlib import suppress

import onnx
import pytest
from analysis.fusion.synthetic import groups, named_edges, rule_between
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as st
from support import Trace

import profwidgets as pw

DESC = 'output_desc { dtype: DT_FLOAT16 shape { dim: 8 dim: 64 } layout: "ND" }'
PROTO = rf"""
graph {{
  name: "tiny"  # Operators come in any order.
  op {{ name: "out" type: "NetOutput" input: "a:b:0" }}
  op {{ name: "a:b" type: "Add" input: "\346\277\200:0" input: "" input: "x:0" {DESC} }}
  op {{ name: "x" type: "Data" {DESC} attr {{ key: "note" value {{ s: "}} \" {{" list {{ i: [1, -2] f: 1e-05 }} }} }} }}
  op {{ name: "gate" type: "NoOp" }}
  op {{ name: "\346\277\200" type: "Relu" input: "x:0" input: "gate:-1" {DESC} }}
}}
"""


def onnx_node(name, op_type, *inputs, as_json=False):
    described = json.dumps(json.dumps({"dtype": "DT_BFLOAT16", "shape": [8, 64], "layout": "ND"}))
    attributes = (
        f'attribute {{ name: "output_desc_0" s: {described} type: STRING }}'
        if as_json
        else 'attribute { name: "output_desc_dtype:0" s: "DT_BFLOAT16" type: STRING } '
        'attribute { name: "output_desc_shape:0" ints: 8 ints: 64 type: INTS }'
    )
    sources = " ".join(f'input: "{source}"' for source in inputs)
    return f'node {{ {sources} output: "{name}:0" name: "{name}" op_type: "ge:{op_type}" {attributes} }}\n'


def onnx_text(*nodes):
    return f'ir_version: 7\ngraph {{ {"".join(nodes)} name: "tiny" }}\nopset_import {{ version: 11 }}\n'


ONNX = onnx_text(
    onnx_node("x", "Data"),
    onnx_node("gate", "NoOp"),
    onnx_node("激", "Relu", "x:0", "gate:-1", as_json=True),
    onnx_node("a:b", "Add", "激:0", "", "x:0"),
    onnx_node("out", "NetOutput", "a:b:0"),
)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("ge") / "dump"

    def load_text(text, **options):
        path.unlink(missing_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return pw.load_graph(path, **options)

    return load_text


def proto(*ops):
    return "graph {" + "".join(f"op {{ {op} }}\n" for op in ops) + "}"


@pytest.mark.parametrize(
    "text",
    [PROTO, ONNX, gzip.compress(PROTO.encode()), codecs.BOM_UTF8 + ONNX.replace("\n", "\r\n").encode()],
    ids=["ge_proto", "ge_onnx", "gzipped", "saved on Windows"],
)
def test_both_forms_give_the_same_graph(load, text):
    graph = load(text)
    assert named_edges(graph) == {("x", "激"), ("gate", "激"), ("激", "a:b"), ("x", "a:b"), ("a:b", "out")}
    fusion = pw.fuse(graph)
    assert groups(fusion) == ["激 a:b"]
    [row] = fusion.clusters[fusion.clusters["size"] == 2].itertuples()
    assert (row.shape, row.inputs, row.outputs, row.saved_bytes) == ("8,64", 1, 1, 2 * 8 * 64 * 2)


@given(st.text("a1:{}<>#'\"\\\n\t\0 é激😀", min_size=1), st.booleans(), st.booleans())
def test_names_survive_every_way_that_protobuf_prints_them(load, name, is_plain, is_terse):
    nodes = [
        onnx.helper.make_node("ge:Data", [], [], name, **{"output_desc_shape:0": [2, 3]}),
        onnx.helper.make_node("ge:Relu", [f"{name}:0"], [], f"{name}2"),
    ]
    style = {"as_one_line": is_terse, "pointy_brackets": is_terse, "use_short_repeated_primitives": is_terse}
    model = onnx.helper.make_model(onnx.helper.make_graph(nodes, "g", [], []))
    graph = load(text_format.MessageToString(model, as_utf8=is_plain, **style))
    assert (named_edges(graph), graph.nodes["shape"][0]) == ({(name, f"{name}2")}, "2,3")


def test_a_control_edge_joins_nothing_but_can_close_a_cycle(load):
    ops = ['name: "a" type: "Relu"', 'name: "b" type: "Exp" input: "a:-1"']
    assert rule_between(pw.fuse(load(proto(*ops))), "a", "b") == "no tensor"
    fusion = pw.fuse(load(proto(*ops, 'name: "c" type: "Exp" input: "a:0" input: "b:-1"')))
    assert rule_between(fusion, "a", "c") == "cycle"


def test_shapes_that_are_not_known(load):
    shapes = ["", "shape { dim: -1 dim: 4 }", "shape { dim: -2 }", f"shape {{ dim: {10**18} dim: {10**18} }}"]
    ops = [f'name: "{n}" type: "Data" output_desc {{ dtype: DT_FLOAT {shape} }}' for n, shape in enumerate(shapes)]
    graph = load(proto(*ops))
    assert graph.nodes["shape"].tolist()[:3] == ["scalar", "?,4", ""]
    assert graph.nodes["written_bytes"].fillna(-1).tolist() == [4, 16, -1, -1]
    assert "lower bounds" in graph.notes[0]


def test_subgraphs_are_read_and_may_reuse_names(load):
    pair = ['name: "a" type: "Relu"', 'name: "b" type: "Exp" input: "a:0"']
    assert groups(pw.fuse(load(proto(*pair) + proto(*pair)))) == ["a b", "a b"]
    body = onnx_node("a", "Relu") + onnx_node("b", "Exp", "a:0")
    holder = f'node {{ name: "s" op_type: "subgraph" attribute {{ name: "graph" g {{ {body} name: "then" }} }} }}'
    assert load(onnx_text(body, holder)).nodes["scope"].tolist() == ["", "", "subgraph then", "subgraph then"]


def test_huge_weights_are_passed_over(load):
    weights = r"\001\"" * 300_000
    graph = load(proto(f'name: "w" type: "Const" attr {{ key: "value" value {{ t {{ data: "{weights}" }} }} }}'))
    assert graph.nodes["kind"].tolist() == ["constant"]


def test_kernels_are_found_by_name(load):
    trace = Trace()
    for step, relu in enumerate([30, 10, 20]):
        trace.step(step, 100 * step, 100).kernel("激", 100 * step + 1, relu).kernel("a:b", 100 * step + 50, 7)
    nodes = load(PROTO, profile=trace.load()).nodes
    assert nodes["time_ns"][nodes["kind"] == "operator"].tolist() == [20_000, 7_000]
    with pytest.raises(pw.ProfileError, match="another run"):
        load(PROTO, profile=Trace().kernel("other", 1, 5).load())


REFUSED = {
    "cycle": (proto('name: "z" input: "a:0"', 'name: "a" input: "b:0"', 'name: "b" input: "a:0"'), "cycle: a → b → a"),
    "cut between fields": (PROTO[: PROTO.index('op { name: "gate"')], "cut short"),
    "cut in a string": (PROTO[: PROTO.index("gate") + 2], "cut short"),
    "missing producer": (proto('name: "a" input: "b:0"'), "lacks the operator 'b'"),
    "one name twice": (proto('name: "a"', 'name: "a"'), "two operators named 'a'"),
    "stray brace": (PROTO + "}", "line 10: a brace"),
    "stray text": (PROTO.replace('name: "gate"', "?!"), "line 7"),
    "no operators": ("graph { }", "no operators"),
    "deep": ("graph {" + "a {" * 10**6, "nested"),
    "huge name": (proto(f'name: "{"a" * 10**7}"'), "limit for one token"),
    "huge number": (proto(f"id: {'1' * 10**7}"), "limit for one token"),
    "huge key": (proto("a" * 10**7), "limit for one token"),
    "endless string": ('graph { name: "' + "a" * 10**7, "cut short"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_dump_is_refused_with_its_cause(load, case):
    text, words = REFUSED[case]
    with pytest.raises(pw.ProfileError, match=words):
        load(text)


@given(st.sampled_from([PROTO, ONNX]), st.floats(0, 1), st.integers(0, 9), st.binary(max_size=3))
def test_any_damage_gives_a_graph_or_a_profile_error(load, text, share, length, junk):
    content, place = text.encode(), int(share * len(text))
    with suppress(pw.ProfileError):
        graph = load(content[:place] + junk + content[place + length :])
        assert pw.fuse(graph).clusters["size"].sum() == len(graph.nodes)
