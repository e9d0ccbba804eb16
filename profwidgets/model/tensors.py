"""Tensors as operator graphs describe them."""

from functools import lru_cache
from typing import NamedTuple, TypeAlias

from profwidgets.meaning.dtypes import item_size

Shape: TypeAlias = tuple[int | str, ...]
"""An axis is a size, or a name such as `batch` where the size is set at run time."""

UNKNOWN_AXIS = "?"
SCALAR = "scalar"
MAX_TENSOR_BYTES = 1 << 44
"""No device holds 16 TiB: such a shape is damage, and sums of such sizes would overflow."""

_item_size = lru_cache(maxsize=256)(item_size)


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
