"""The operator calls of a PyTorch execution trace, in one form for every schema."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from profwidgets.meaning.host_names import MARK
from profwidgets.model.errors import ProfileError
from profwidgets.model.tensors import Tensor
from profwidgets.readers.graphs import limits
from profwidgets.readers.values import whole_number

_FUNCTION_SCOPE = 0
_MAX_ID = 1 << 62


class _Arguments(msgspec.Struct, gc=False):
    values: list[Any] = []
    shapes: list[Any] = []
    types: list[str] = []
    strides: list[Any] = []


class _Attribute(msgspec.Struct, gc=False):
    name: str
    value: Any = None


class _Node(msgspec.Struct, gc=False):
    """Schema 1.0.1 has plain lists and keys; later ones have `_Arguments`, `ctrl_deps` and `attrs`."""

    id: int
    name: str
    parent: int | None = None
    ctrl_deps: int | None = None
    inputs: list[Any] | _Arguments = []
    outputs: list[Any] | _Arguments = []
    input_shapes: list[Any] = []
    input_types: list[str] = []
    output_shapes: list[Any] = []
    output_types: list[str] = []
    op_schema: str = ""
    scope: int = _FUNCTION_SCOPE
    tid: int = 0
    attrs: list[_Attribute] = []


class _Trace(msgspec.Struct, gc=False):
    nodes: list[_Node]
    pid: Any = None


class View(NamedTuple):
    """A tensor, as a stretch of a storage."""

    id: int
    storage: tuple[int, str]
    """Its id and its device."""
    offset: int
    tensor: Tensor
    bytes: int
    strides: tuple[int, ...]
    item_size: int


class Call(NamedTuple):
    id: int
    name: str
    schema: str
    thread: int
    step: int | None
    arguments: list[list[View]]
    """The tensors in each argument."""
    results: list[View]
    by_products: list[View]
    """What the calls inside it returned. Autograd saves some of these for the backward pass."""


class Calls(NamedTuple):
    pid: str
    outermost: list[Call]


def decode(path: Path, content: memoryview) -> Calls:
    """Return the outermost operators in call order. Those inside them mostly repeat their tensors."""
    try:
        trace = msgspec.json.decode(content, type=_Trace)
        return Calls(str(trace.pid), list(_outermost(path, sorted(trace.nodes, key=lambda node: node.id))))
    except RecursionError:
        raise limits.too_deep(path) from None
    except msgspec.ValidationError as error:
        raise ProfileError(f"{path} is not an execution trace of schema 1.0.1 to 1.1.1: {error}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        if "truncated" in str(error):
            raise ProfileError(
                f"{path} is an execution trace that is cut short. Its end is written by the observer's "
                "unregister_callback(); record it again, and let that run."
            ) from None
        raise ProfileError(
            f"{path} is a damaged execution trace: {error}{_surroundings(content, str(error))}. If a name there has a "
            "quote or a backslash, which PyTorch does not escape, rename it. Then record the trace again."
        ) from None


def _surroundings(content: memoryview, message: str) -> str:
    if not (place := re.search(r"\(byte (\d+)\)", message)):
        return ""
    nearby = bytes(content[max(int(place[1]) - 40, 0) : int(place[1]) + 20])
    return f", near `{' '.join(nearby.decode(errors='replace').split())}`"


def _outermost(path: Path, nodes: list[_Node]) -> Iterator[Call]:
    callers = {_caller(node) for node in nodes}
    enclosing: dict[int | None, Call] = {}
    step, previous = None, None
    for node in nodes:
        if len(node.name) > limits.MAX_TOKEN_BYTES or abs(node.id) > _MAX_ID:
            raise limits.too_long(path)
        if node.id == previous:
            raise ProfileError(f"{path} has two nodes with the id {node.id}. Record it again.")
        previous = node.id
        if mark := MARK.fullmatch(node.name):
            step = whole_number(mark[1])
        results = [view for views in _views(node.outputs, node.output_shapes, node.output_types) for view in views]
        if call := enclosing.get(_caller(node)):
            enclosing[node.id] = call
            call.by_products.extend(results)
            continue
        attrs = {attribute.name: attribute.value for attribute in node.attrs}
        schema, thread = str(attrs.get("op_schema") or node.op_schema), attrs.get("tid", node.tid)
        arguments = _views(node.inputs, node.input_shapes, node.input_types)
        # Compiled kernels have no schema. Nor have autograd's nodes, but those only hold the calls that work.
        is_bare_kernel = attrs.get("scope", node.scope) == _FUNCTION_SCOPE and node.id not in callers and any(arguments)
        if schema or node.name.startswith("aten::") or is_bare_kernel:
            thread = thread if isinstance(thread, int) else 0
            enclosing[node.id] = Call(node.id, node.name, schema, thread, step, arguments, results, [])
            yield enclosing[node.id]


def _caller(node: _Node) -> int | None:
    return node.ctrl_deps if node.parent is None else node.parent


def _views(given: list[Any] | _Arguments, shapes: list[Any], types: list[str]) -> list[list[View]]:
    found = given if isinstance(given, _Arguments) else _Arguments(given, shapes, types)
    return [
        list(_tensors(value, _at(found.shapes, place), _at(found.strides, place), iter(_dtypes(type_))))
        if "Tensor" in type_
        else []
        for place, (value, type_) in enumerate(zip(found.values, found.types, strict=False))
    ]


@lru_cache(maxsize=1024)
def _dtypes(type_: str) -> tuple[str, ...]:
    """Return the element types in `Tensor(float)` or `GenericList[Tensor(float),Tensor(long)]`."""
    return tuple(re.findall(r"Tensor\(([^()]{0,64})", type_))


def _tensors(value: Any, shape: Any, strides: Any, dtypes: Iterator[str]) -> Iterator[View]:
    match value:
        case [int(id_), int(storage), int(offset), int(count), int(item_size), *device]:
            axes, steps = _whole_numbers(shape), _whole_numbers(strides) or ()
            tensor = Tensor(axes, next(dtypes, ""))
            # An axis with stride 0 repeats its elements, and takes no memory.
            for axis, stride in zip(axes or (), steps, strict=False):
                count //= axis if axis and not stride else 1
            size = Tensor((count, item_size), "byte").bytes
            if storage and size:
                yield View(id_, (storage, str(_at(device, 0))), offset * item_size, tensor, size, steps, item_size)
        case list():
            for place, item in enumerate(value):
                yield from _tensors(item, _at(shape, place), _at(strides, place), dtypes)


def _at(values: Any, place: int) -> Any:
    return values[place] if isinstance(values, list) and place < len(values) else None


def _whole_numbers(values: Any) -> tuple[int, ...] | None:
    return tuple(values) if isinstance(values, list) and all(isinstance(value, int) for value in values) else None
