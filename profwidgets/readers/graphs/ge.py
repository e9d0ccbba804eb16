"""Ascend GE graph dumps: `ge_proto_*.txt` and `ge_onnx_*.pbtxt`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from profwidgets.model.errors import ProfileError
from profwidgets.model.graph import Graph, GraphBuilder
from profwidgets.model.prose import shorten
from profwidgets.model.tensors import UNKNOWN_AXIS, Tensor
from profwidgets.readers.graphs import text_proto
from profwidgets.readers.graphs.text_proto import Message

_KEYS = frozenset(
    "graph name input op type input_desc output_desc dtype shape dim node op_type attribute s ints g".split()
)
_KINDS = {
    **dict.fromkeys("Data RefData AippData Variable VariableV2 PlaceHolder".split(), "input"),
    **dict.fromkeys("Const Constant FileConstant ConstPlaceHolder".split(), "constant"),
    **dict.fromkeys("NetOutput End NoOp".split(), "marker"),
}
# An edge from one of these carries a value into the next round of a loop.
_LOOP_BACKS = ("NextIteration", "RefNextIteration")
_CONTROL, _UNKNOWN_RANK = -1, -2
_INPUT = re.compile(r"(.*):(-1|[0-9]{1,9})", re.DOTALL)
_DESCRIPTION = re.compile(r"(input|output)_desc_(?:(dtype|shape):)?([0-9]{1,4})")


class _Op(NamedTuple):
    name: str
    op_type: str
    sources: list[str]
    inputs: list[Tensor]
    outputs: list[Tensor]


class _JsonTensor(msgspec.Struct):
    dtype: str = ""
    shape: list[int] = []


def read(path: Path, content: memoryview) -> Graph:
    """Return the main graph and its subgraphs, which are linked to nothing outside themselves."""
    builder = GraphBuilder()
    for number, graph in enumerate(_graphs(text_proto.parse(path, content, _KEYS).all("graph"))):
        nodes = [node for node in graph.all("node") if node.text("op_type") != "subgraph"]
        ops = [*(_proto_op(op) for op in graph.all("op")), *(_onnx_op(node) for node in nodes)]
        _add(path, builder, ops, f"subgraph {graph.text('name') or number}" if number else "")
    if not builder.nodes:
        raise ProfileError(f"{path} holds no operators. Dump it again with DUMP_GE_GRAPH=2.")
    return builder.build(name=str(path))


def _graphs(graphs: list[Message]) -> Iterator[Message]:
    for graph in graphs:
        yield graph
        for node in graph.all("node"):
            for attribute in node.all("attribute"):
                yield from _graphs(attribute.all("g"))


def _add(path: Path, builder: GraphBuilder, ops: list[_Op], scope: str) -> None:
    known: dict[str, tuple[int, _Op]] = {}
    for id_, op in enumerate(ops, start=len(builder.nodes)):
        if known.setdefault(op.name, (id_, op))[0] != id_:
            raise ProfileError(f"{path} has two operators named {shorten(op.name)!r}, so its edges are ambiguous.")
    for id_, op in known.values():
        inputs = []
        for slot, source in enumerate(op.sources):
            if not source:
                continue
            name, output = (found[1], int(found[2])) if (found := _INPUT.fullmatch(source)) else (source, 0)
            if name not in known:
                raise ProfileError(
                    f"{path} lacks the operator {shorten(name)!r}, which {shorten(op.name)!r} reads. "
                    "It may be cut short or edited; dump it again."
                )
            producer_id, producer = known[name]
            if producer.op_type in _LOOP_BACKS:
                continue
            if output == _CONTROL:
                builder.order(producer_id, id_)
                continue
            described = [*op.inputs[slot : slot + 1], *producer.outputs[output : output + 1]]
            inputs.append(next((tensor for tensor in described if tensor.dtype), Tensor()))
            builder.link(producer_id, id_, inputs[-1].bytes, output)
        kind = _KINDS.get(op.op_type, "operator")
        builder.add(id_, op.name, op.op_type, inputs, op.outputs, kind=kind, scope=scope)


def _proto_op(op: Message) -> _Op:
    inputs, outputs = (
        [
            _tensor([dim for shape in desc.all("shape") for dim in shape.texts("dim")], desc.text("dtype"))
            for desc in op.all(key)
        ]
        for key in ("input_desc", "output_desc")
    )
    return _Op(op.text("name"), op.text("type"), op.texts("input"), inputs, outputs)


def _onnx_op(node: Message) -> _Op:
    slots: dict[str, dict[int, dict[str, Message]]] = {"input": {}, "output": {}}
    for attribute in node.all("attribute"):
        if found := _DESCRIPTION.fullmatch(attribute.text("name")):
            slots[found[1]].setdefault(int(found[3]), {})[found[2] or "json"] = attribute
    inputs, outputs = (
        [_onnx_tensor(side.get(slot, {})) for slot in range(max(side, default=-1) + 1)] for side in slots.values()
    )
    return _Op(node.text("name"), node.text("op_type").removeprefix("ge:"), node.texts("input"), inputs, outputs)


def _onnx_tensor(attributes: dict[str, Message]) -> Tensor:
    if "json" not in attributes:
        return _tensor(attributes.get("shape", Message()).texts("ints"), attributes.get("dtype", Message()).text("s"))
    try:
        described = msgspec.json.decode(attributes["json"].text("s"), type=_JsonTensor)
    except (msgspec.DecodeError, RecursionError):
        return Tensor()
    return _tensor(described.shape, described.dtype)


def _tensor(dims: Sequence[int | str], dtype: str) -> Tensor:
    try:
        sizes = [int(dim) for dim in dims]
    except ValueError:
        return Tensor(None, dtype)
    if sizes == [_UNKNOWN_RANK] or not (sizes or dtype):
        return Tensor(None, dtype)
    return Tensor(tuple(size if size >= 0 else UNKNOWN_AXIS for size in sizes), dtype)
