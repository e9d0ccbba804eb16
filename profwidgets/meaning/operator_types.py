"""What operator types do, in one spelling for every framework."""

from collections.abc import Mapping
from functools import lru_cache
from types import MappingProxyType

COPY_INTO = "aten::copy_"
"""Its first input is its result."""

FILL_TYPES = frozenset("fill fills zero zeros ones full zeroslike oneslike fulllike newzeros newones newfull".split())
"""Operators that write a constant, and look at an input only for its shape."""

CAST_TYPES = frozenset("cast castlike to tocopy typeas copy".split())
BROADCAST_TYPES = frozenset("broadcast broadcastto broadcasttod expand".split())
PREDICATE_TYPES = frozenset(
    """eq ne lt le gt ge equal notequal less lessequal lessorequal greater greaterequal greaterorequal isnan isinf
    isfinite not and or xor logicalnot logicaland logicalor logicalxor""".split()
)
_ARITHMETIC = """
    add adds addv2 addn sub subs rsub mul muls div divs realdiv truedivide divnonan floordiv floordivide mod fmod
    floormod remainder pow pows power square squareddifference sqrt rsqrt reciprocal neg abs sign sgn exp exp2 expm1
    log log2 log10 log1p sin cos tan atan atan2 erf erfc floor ceil round trunc maximum minimum clamp clampmin
    clampmax clip clipbyvalue clipbyvaluev2 addcmul addcdiv axpy axpyv2 lerp eltwise biasadd where select selectv2
    maskedfill nantonum bitwiseand bitwiseor bitwisexor bitwisenot clone tensormove dropoutdomask"""
_ACTIVATIONS = """
    relu relu6 leakyrelu prelu elu selu celu gelu geluv2 fastgelu quickgelu silu swish mish sigmoid hardsigmoid
    hardswish hardtanh tanh softplus softsign threshold"""
_GRADIENTS = """
    thresholdbackward relugrad relu6grad leakyrelubackward leakyrelugrad elubackward elugrad gelubackward gelugrad
    gelugradv2 fastgelugrad silubackward silugrad swishgrad mishbackward sigmoidbackward sigmoidgrad tanhbackward
    tanhgrad hardtanhbackward hardswishbackward hardsigmoidbackward softplusbackward sqrtgrad rsqrtgrad
    nativedropoutbackward"""
# What a kernel is called in a GPU trace that has no operators.
_BARE_KERNELS = "at::native::vectorizedelementwisekernel at::native::unrolledelementwisekernel"

FUSIBLE_TYPES: Mapping[str, int] = MappingProxyType(
    dict.fromkeys(
        sorted(
            {*_ARITHMETIC.split(), *_ACTIVATIONS.split(), *_GRADIENTS.split(), *_BARE_KERNELS.split()}
            | CAST_TYPES
            | BROADCAST_TYPES
            | PREDICATE_TYPES
            | FILL_TYPES
        ),
        1,
    )
)
"""The types that have a vector form, with their instruction counts. Case, underscores and `aten::` are ignored."""

# Elementwise in one framework, and a view or a reduction in another: these count only as they are spelled here.
ONLY_AS_SPELLED = {"Max": 1, "Min": 1, "Sum": 1, "Mean": 1, "aten::select": 0, "aten::expand": 0, "aten::equal": 0}


_FIRST_MATRIX = {"mm": 0, "bmm": 0, "matmul": 0, "linear": 0, "addmm": 1, "baddbmm": 1}


@lru_cache(maxsize=4096)
def plain_type(op_type: str) -> str:
    """Return `leakyrelu` for PyTorch's `aten::leaky_relu_` and for the `LeakyRelu` of ONNX and Ascend."""
    return op_type.removeprefix("aten::").replace("_", "").lower()


def short_type(op_type: str) -> str:
    return op_type.removeprefix("aten::")


def first_matrix(op_type: str) -> int | None:
    """Return where the two matrices are among the tensors that a framework's product reads; None for other types."""
    return _FIRST_MATRIX.get(plain_type(op_type)) if op_type.startswith("aten::") else None
