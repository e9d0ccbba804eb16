"""What a kernel read and wrote, as far as a profile's shapes tell."""

from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from profwidgets.analysis.fusion.stand_ins import BUILT_IN_TYPES
from profwidgets.meaning.dtypes import item_size
from profwidgets.meaning.operator_types import (
    CAST_TYPES,
    COPY_INTO,
    FILL_TYPES,
    PREDICATE_TYPES,
    first_matrix,
    plain_type,
)
from profwidgets.model.tensors import Shape, Tensor, parse_shape


class Operands(NamedTuple):
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    """Empty if they are not known. A dtype is empty where it cannot be told from the inputs."""


@lru_cache(maxsize=4096)
def operands(op_type: str, shapes: str, dtypes: str, output_shapes: str, output_dtypes: str) -> Operands:
    """Ascend records a kernel's outputs. PyTorch does not, so they are derived for the types that allow it."""
    plain, inputs = plain_type(op_type), _tensors(shapes, dtypes)
    if not inputs:
        outputs: tuple[Tensor, ...] = ()
    elif op_type == COPY_INTO:
        inputs, outputs = inputs[1:2], inputs[:1]
    elif plain in CAST_TYPES:
        inputs, outputs = inputs[:1], (Tensor(inputs[0].shape),)
    elif BUILT_IN_TYPES.instructions(op_type):
        outputs = (_elementwise_result(op_type, inputs),)
    elif (first := first_matrix(op_type)) is not None:
        outputs = _product(plain, inputs[first:])
    else:
        outputs = ()
    outputs = _tensors(output_shapes, output_dtypes) or outputs
    return Operands(() if plain in FILL_TYPES else inputs, outputs)


def _tensors(shapes: str, dtypes: str) -> tuple[Tensor, ...]:
    """An argument with no shape is a tensor of no axes if its type is one of elements, and else no tensor at all."""
    found = []
    for shape, dtype in zip_longest(shapes.split(";"), dtypes.split(";"), fillvalue=""):
        if shape or item_size(dtype):
            found += [Tensor(parse_shape(text) or (), dtype if item_size(dtype) else "") for text in shape.split("|")]
    return tuple(found)


def _elementwise_result(op_type: str, inputs: tuple[Tensor, ...]) -> Tensor:
    if op_type.endswith("_"):
        return inputs[0]
    shape = _broadcast([tensor.shape or () for tensor in inputs])
    if plain_type(op_type) in PREDICATE_TYPES:
        return Tensor(shape, "bool")
    # A scalar never promotes the type of the result.
    dtypes = [tensor.dtype for tensor in inputs if tensor.shape] or [inputs[0].dtype]
    return Tensor(shape, max(dtypes, key=lambda dtype: item_size(dtype) or 0))


def _broadcast(shapes: list[Shape]) -> Shape:
    axes = zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
    return tuple(next((size for size in sizes if size != 1), 1) for sizes in axes)[::-1]


def _product(plain: str, matrices: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    if len(matrices) < 2 or not (left := matrices[0].shape) or len(right := matrices[1].shape or ()) < 2:
        return ()
    columns = right[0] if plain == "linear" else right[-1]
    return (Tensor((*_broadcast([left[:-2], right[:-2]]), *left[-2:-1], columns)),)
