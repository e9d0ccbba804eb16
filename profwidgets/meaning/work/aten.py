"""Formulas for PyTorch's operators, which record only their inputs.

An operator that merely chooses another, such as `linear`, `matmul` or `conv2d`, has none: the one beneath it counts.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import zip_longest

from profwidgets.meaning.operator_types import (
    BROADCAST_TYPES,
    CAST_TYPES,
    FILL_TYPES,
    FUSIBLE_TYPES,
    ONLY_AS_SPELLED,
    PREDICATE_TYPES,
    plain_type,
)
from profwidgets.meaning.work.attention import OPERATIONS_PER_ELEMENT, attention_flops
from profwidgets.meaning.work.call import Call, Operand, UnknownError, Work, total_bytes


def _product(first: int, call: Call, *, result_size: int = 0) -> Work:
    """The two factors are at `first` and after it; what stands before them is added."""
    left, right = call[first], call[first + 1]
    depth, width = left.shape[-1], right.shape[-1] if len(right.shape) > 1 else 1
    results = left.elements // depth * width
    moved = total_bytes(call.inputs) + results * (result_size or left.item_size)
    height = left.shape[-2] if len(left.shape) > 1 else 1
    return Work(2 * results * depth + (results if first else 0), moved, call.math(left), (height, width, depth))


def _grouped_product(call: Call, *, result_size: int = 0) -> Work:
    """Two plain matrices are cut along their shared axis, and give a result for each group."""
    left, right = call[0], call[1]
    height, depth, width = *left.shape[-2:], right.shape[-1]
    batch = left.shape[0] if len(left.shape) == len(right.shape) == 3 else 1
    groups = batch
    if len(left.shape) == len(right.shape) == 2:
        groups = next((one.elements for one in call.inputs[2:] if one.dtype == "int"), 1)
    moved = total_bytes(call.inputs) + groups * height * width * (result_size or left.item_size)
    return Work(2 * batch * height * depth * width, moved, call.math(left))


def _packed_product(call: Call) -> Work:
    """The weights are packed, so their scales give the width: one each, or a row for each group."""
    left, scales = call[0], call.inputs[2]
    height, depth, width = *left.shape, scales.shape[0] if len(scales.shape) == 1 else scales.shape[1]
    moved = total_bytes(call.inputs) + height * width * left.item_size
    return Work(2 * height * depth * width, moved, call.math(left))


def _attention(query: int, causal: int, call: Call, *, heads: int = 1) -> Work:
    """The backward pass has the gradient before the query. `heads` is their axis, of 1 and 2."""
    q, k, v = (call[query + place] for place in range(3))
    if len(q.shape) != 4:  # sequences packed end to end, whose lengths are not recorded
        raise UnknownError
    flops = attention_flops(
        q.shape[0] * q.shape[heads],
        q.shape[3 - heads],
        k.shape[3 - heads],
        (q.shape[3], v.shape[3]),
        causal=bool(call.scalar(causal)),
        backward=query > 0,
    )
    forward = total_bytes([q, k, v]) + q.elements // q.shape[3] * v.shape[3] * q.item_size
    return Work(flops, 2 * forward if query else forward, call.math(q))


def _convolution(call: Call) -> Work:
    source, weight = call[0], call[1]
    stride, padding, dilation, is_transposed, extra, groups = (call.scalar(place) for place in range(3, 9))
    sizes = []
    for axis, (size, window) in enumerate(zip(source.shape[2:], weight.shape[2:], strict=True)):
        step, pad, spread, more = (values[axis % len(values)] for values in (stride, padding, dilation, extra))
        reach = spread * (window - 1) + 1
        sizes.append(
            (size - 1) * step - 2 * pad + reach + more if is_transposed else (size + 2 * pad - reach) // step + 1
        )
    channels = weight.shape[1] * groups if is_transposed else weight.shape[0]
    results = source.shape[0] * channels * math.prod(sizes)
    flops = _window_flops(source.elements if is_transposed else results, weight)
    return Work(flops, total_bytes(call.inputs) + results * source.item_size, call.math(source))


def _convolution_backward(call: Call) -> Work:
    gradient, source, weight = call[0], call[1], call[2]
    to_source, to_weight = call.scalar(10)[:2]
    flops = _window_flops(source.elements if call.scalar(7) else gradient.elements, weight) * (to_source + to_weight)
    moved = gradient.bytes + (source.bytes + weight.bytes) * (to_source + to_weight)
    return Work(flops, moved, call.math(source))


def _window_flops(places: int, weight: Operand) -> int:
    return 2 * places * math.prod(weight.shape[1:])


def _normalization(call: Call) -> Work:
    return Work(
        OPERATIONS_PER_ELEMENT * call[0].elements, total_bytes(call.inputs) + call[0].elements * call[0].item_size
    )


def _reduction(call: Call) -> Work:
    """Where the axes are not recorded, the result is taken to be small."""
    source = call[0]
    if call.has(1):  # the larger of two tensors, or the like
        return _elementwise(call)
    axes = next((value for value in call.scalars[1:3] if isinstance(value, list)), [])
    reduced = math.prod(source.shape[axis] for axis in axes) if axes else source.elements
    return Work(source.elements, source.bytes + source.elements // reduced * source.item_size)


def _elementwise(call: Call) -> Work:
    operands = call.inputs or [call[0]]
    count = math.prod(map(max, zip_longest(*(one.shape[::-1] for one in operands), fillvalue=1)))
    if call.op_type.endswith("_"):
        size = call[0].item_size
    elif plain_type(call.op_type) in PREDICATE_TYPES:
        size = 1
    else:
        size = max(one.item_size for one in operands)
    return Work(count, total_bytes(operands) + count * size)


def _copy(call: Call) -> Work:
    return Work(0, call[0].bytes + call[1].bytes)


def _fill(call: Call) -> Work:
    return Work(0, call[0].bytes)


def _concatenation(call: Call) -> Work:
    return Work(0, 2 * total_bytes(call.listed(0)))


def _look_up(call: Call) -> Work:
    table, places = call[0], call[2]
    return Work(0, places.bytes + 2 * places.elements * table.elements // table.shape[call.scalar(1)] * table.item_size)


def _for_each(call: Call) -> Work:
    lists = [call.listed(place) for place, dtype in enumerate(call.dtypes) if dtype == "TensorList" and call.has(place)]
    read = 0 if "zero" in call.op_type else sum(map(total_bytes, lists["copy" in call.op_type :]))
    written = 0 if "norm" in call.op_type else total_bytes(lists[0])
    return Work(sum(one.elements for one in lists[0]), read + written)


def _fused_adam(call: Call) -> Work:
    """It reads the weights, the gradients and two moments, and writes all but the gradients."""
    weights = call.listed(0)
    return Work(12 * sum(one.elements for one in weights), 7 * total_bytes(weights))


_NORMALIZATIONS = """native_layer_norm native_layer_norm_backward native_group_norm native_group_norm_backward
    native_batch_norm native_batch_norm_backward _native_batch_norm_legit cudnn_batch_norm cudnn_batch_norm_backward
    miopen_batch_norm miopen_batch_norm_backward _fused_rms_norm _fused_rms_norm_backward _softmax _log_softmax
    _softmax_backward_data _log_softmax_backward_data"""
_REDUCTIONS = "sum mean prod amax amin max min argmax argmin all any var std var_mean norm linalg_vector_norm"
_SDPA = "_scaled_dot_product_"
_ATEN: dict[str, Callable[[Call], Work]] = {
    **dict.fromkeys(["mm", "bmm", "mv", "dot"], partial(_product, 0)),
    **dict.fromkeys(["addmm", "addmm_", "baddbmm", "baddbmm_", "addmv", "_addmm_activation"], partial(_product, 1)),
    "_int_mm": partial(_product, 0, result_size=4),
    "_scaled_mm": partial(_product, 0, result_size=2),
    "_grouped_mm": _grouped_product,
    "_scaled_grouped_mm": partial(_grouped_product, result_size=2),
    **dict.fromkeys(["_weight_int8pack_mm", "_weight_int4pack_mm", "_weight_int4pack_mm_for_cpu"], _packed_product),
    f"{_SDPA}flash_attention": partial(_attention, 0, 4),
    f"{_SDPA}flash_attention_backward": partial(_attention, 1, 11),
    f"{_SDPA}flash_attention_for_cpu": partial(_attention, 0, 4),
    f"{_SDPA}flash_attention_for_cpu_backward": partial(_attention, 1, 7),
    f"{_SDPA}efficient_attention": partial(_attention, 0, 6),
    f"{_SDPA}efficient_attention_backward": partial(_attention, 1, 11),
    f"{_SDPA}cudnn_attention": partial(_attention, 0, 6),
    f"{_SDPA}cudnn_attention_backward": partial(_attention, 1, 14),
    "convolution": _convolution,
    "convolution_backward": _convolution_backward,
    **dict.fromkeys(_NORMALIZATIONS.split(), _normalization),
    **dict.fromkeys(_REDUCTIONS.split(), _reduction),
    **dict.fromkeys(["native_dropout", "cumsum"], _elementwise),
    **dict.fromkeys(["fill_", "zero_"], _fill),
    **dict.fromkeys(["_fused_adam_", "_fused_adamw_"], _fused_adam),
    "copy_": _copy,
    "cat": _concatenation,
    "index_select": _look_up,
}
_FORMULAS = {f"aten::{name}": formula for name, formula in _ATEN.items()} | {
    "flash_attn::_flash_attn_forward": partial(_attention, 0, 5, heads=2),
    "flash_attn::_flash_attn_backward": partial(_attention, 1, 11, heads=2),
}
# These end in a copy or a fill, which knows both types.
_ELEMENTWISE = FUSIBLE_TYPES.keys() - CAST_TYPES - BROADCAST_TYPES - FILL_TYPES - {"clone"}


def formula_of(op_type: str) -> Callable[[Call], Work] | None:
    if op_type in _FORMULAS or not op_type.startswith("aten::"):
        return _FORMULAS.get(op_type)
    if op_type.startswith("aten::_foreach_"):
        return _for_each
    return _elementwise if plain_type(op_type) in _ELEMENTWISE and ONLY_AS_SPELLED.get(op_type, 1) else None
