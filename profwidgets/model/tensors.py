"""Tensors as operator graphs describe them, and one spelling for the operator types of every framework."""

from functools import lru_cache
from typing import NamedTuple, TypeAlias

from profwidgets.model import names

Shape: TypeAlias = tuple[int | str, ...]
"""An axis is a size, or a name such as `batch` where the size is set at run time."""

UNKNOWN_AXIS = "?"
SCALAR = "scalar"
MAX_TENSOR_BYTES = 1 << 44
"""No device holds 16 TiB: such a shape is damage, and sums of such sizes would overflow."""

FILL_TYPES = frozenset("fill fills zero zeros ones full zeroslike oneslike fulllike newzeros newones newfull".split())
"""Operators that write a constant, and look at an input only for its shape."""

_item_size = lru_cache(maxsize=256)(names.item_size)


class Tensor(NamedTuple):
    shape: Shape | None = None
    dtype: str = ""

    @property
    def bytes(self) -> int | None:
        """The size in memory; the least that it can be, where an axis has no size."""
        size = _item_size(self.dtype)
        if self.shape is None or size is None:
            return None
        for axis in self.shape:
            size *= axis if isinstance(axis, int) else 1
            if not 0 <= size <= MAX_TENSOR_BYTES:
                return None
        return size


def shape_text(shape: Shape | None) -> str:
    """Return `32,256`; `scalar` for no axes, and the empty text for an unknown shape."""
    return "" if shape is None else ",".join(map(str, shape)) or SCALAR


@lru_cache(maxsize=4096)
def parse_shape(text: str) -> Shape | None:
    """Undo `shape_text`."""
    if text in ("", SCALAR):
        return () if text else None
    return tuple(int(axis) if axis.isdecimal() and len(axis) < 19 else axis for axis in text.split(","))


@lru_cache(maxsize=4096)
def plain_type(op_type: str) -> str:
    """Return `leakyrelu` for PyTorch's `aten::leaky_relu_` and for the `LeakyRelu` of ONNX and Ascend."""
    return op_type.removeprefix("aten::").replace("_", "").lower()
