"""ONNX models, through the `onnx` package."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

from profwidgets.model.errors import ProfileError
from profwidgets.model.graph import Graph, GraphBuilder
from profwidgets.model.prose import shorten
from profwidgets.model.tensors import UNKNOWN_AXIS, Tensor
from profwidgets.readers.graphs.onnx_weights import damaged, without_weights

if TYPE_CHECKING:
    import onnx

_FIRST_OPSET_WITH_SHAPE_VALUES = 15


def read(path: Path, content: memoryview, dims: Mapping[str, int]) -> Graph:
    try:
        import onnx
        from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
    except ImportError:
        raise ProfileError(f"{path} is an ONNX model. To read it: pip install 'profwidgets[onnx]'") from None
    try:
        model = onnx.ModelProto.FromString(without_weights(path, content))
    except DecodeError:
        raise damaged(path) from None
    if not model.graph.node:
        raise ProfileError(f"{path} holds no operators. It may be cut short; export it again.")
    _set_axes(path, model.graph, dims)
    reader = _Reader(path, {number: name.lower() for name, number in onnx.TensorProto.DataType.items() if number})
    reader.add_graph(_with_shapes(model).graph, ChainMap(), "")
    return reader.builder.build(name=str(path))


def _set_axes(path: Path, graph: onnx.GraphProto, dims: Mapping[str, int]) -> None:
    values = [*graph.input, *graph.value_info, *graph.output]
    axes = [axis for value in values for axis in value.type.tensor_type.shape.dim if axis.dim_param]
    known = {str(axis.dim_param) for axis in axes}
    for name, size in dims.items():
        if name not in known:
            raise ProfileError(
                f"{path} has no axis {name!r}. Its named axes are: {', '.join(sorted(known)) or 'none'}."
            )
        if not isinstance(size, Integral) or size < 1:
            raise ValueError(f"dims[{name!r}] must be a whole number of at least 1, not {size!r}.")
    for axis in axes:
        if axis.dim_param in dims:
            axis.dim_value = int(dims[axis.dim_param])


def _with_shapes(model: onnx.ModelProto) -> onnx.ModelProto:
    """A model that one of these steps refuses still has its edges, and `Fusion.notes` tells of the shapes it lacks."""
    from onnx import checker, inliner, shape_inference, version_converter

    refusals = (checker.ValidationError, shape_inference.InferenceError, version_converter.ConvertError)
    tolerant = suppress(*refusals, RuntimeError, ValueError, IndexError)
    with tolerant:
        model = inliner.inline_local_functions(model) if model.functions else model
    with tolerant:
        model = shape_inference.infer_shapes(model, data_prop=True)
    # In older opsets, inference stops at the first Reshape to a computed shape. A newer copy has the same values.
    if any(not opset.domain and opset.version < _FIRST_OPSET_WITH_SHAPE_VALUES for opset in model.opset_import):
        with tolerant:
            newer = version_converter.convert_version(model, _FIRST_OPSET_WITH_SHAPE_VALUES)
            model.graph.value_info.extend(shape_inference.infer_shapes(newer, data_prop=True).graph.value_info)
    return model


class _Reader:
    def __init__(self, path: Path, dtypes: Mapping[int, str]) -> None:
        self.builder = GraphBuilder()
        self._path, self._dtypes = path, dtypes
        self._next_id = 0

    def add_graph(self, graph: onnx.GraphProto, outer: ChainMap[str, tuple[int, Tensor]], scope: str) -> list[int]:
        """Add a graph whose nodes may also read the `outer` values. Return the nodes that make its outputs."""
        tensors = {value.name: self._tensor(value) for value in (*graph.value_info, *graph.output, *graph.input)}
        weights = {w.name: Tensor(tuple(w.dims), self._dtypes.get(w.data_type, "")) for w in graph.initializer}
        weights |= {sparse.values.name: Tensor(tuple(sparse.dims)) for sparse in graph.sparse_initializer}
        ids = {}
        values = outer.new_child()
        for name in dict.fromkeys([*(value.name for value in graph.input), *weights]):
            op_type, kind = ("Initializer", "constant") if name in weights else ("Input", "input")
            values[name] = id_, tensor = self._new_id(), weights.get(name) or tensors[name]
            self.builder.add(id_, str(name), op_type, [], [tensor], kind=kind, scope=scope)
        for place, node in enumerate(graph.node):
            ids[place] = self._new_id()
            values.update({name: (ids[place], tensors.get(name, Tensor())) for name in node.output if name})
        for place, node in enumerate(graph.node):
            self._add_node(ids[place], node, values, scope)
        results = [self._value(values, value.name)[0] for value in graph.output]
        for id_ in self.builder.nodes.keys() & results:
            self.builder.nodes[id_]["is_output"] = True
        return results

    def _add_node(self, id_: int, node: onnx.NodeProto, values: ChainMap[str, tuple[int, Tensor]], scope: str) -> None:
        name = str(node.name or next(iter(node.output), node.op_type))
        inputs = [(value, *self._value(values, value)) for value in node.input if value]
        for value, producer, tensor in inputs:
            self.builder.link(producer, id_, tensor.bytes, value)
        for label, body in _subgraphs(node):
            for result in self.add_graph(body, values, f"{label} of {name}"):
                self.builder.order(result, id_)
        outputs = [values[value][1] for value in node.output if value]
        kind = "constant" if node.op_type == "Constant" else "operator"
        self.builder.add(id_, name, str(node.op_type), [read[2] for read in inputs], outputs, kind=kind, scope=scope)

    def _value(self, values: Mapping[str, tuple[int, Tensor]], name: str) -> tuple[int, Tensor]:
        if name not in values:
            raise ProfileError(f"{self._path} uses {shorten(str(name))!r}, which nothing in it makes. Export it again.")
        return values[name]

    def _new_id(self) -> int:
        self._next_id += 1
        return self._next_id - 1

    def _tensor(self, value: onnx.ValueInfoProto) -> Tensor:
        described = value.type.tensor_type
        shape = tuple(_axis(axis) for axis in described.shape.dim) if described.HasField("shape") else None
        return Tensor(shape, self._dtypes.get(described.elem_type, ""))


def _axis(axis: onnx.TensorShapeProto.Dimension) -> int | str:
    if axis.HasField("dim_value") and axis.dim_value >= 0:
        return int(axis.dim_value)
    name = str(axis.dim_param).replace(",", " ").replace(";", " ")
    # Shape inference makes up a new name for each axis that it cannot work out.
    return UNKNOWN_AXIS if not name or name.startswith("unk__") else name


def _subgraphs(node: onnx.NodeProto) -> Iterator[tuple[str, onnx.GraphProto]]:
    for attribute in node.attribute:
        for body in [attribute.g] if attribute.HasField("g") else attribute.graphs:
            yield str(attribute.name), body
