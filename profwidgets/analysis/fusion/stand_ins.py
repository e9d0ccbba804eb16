"""Each node as a cluster of its own, with stand-ins for what only a compiler's own graph records."""

from collections.abc import Iterator, Mapping
from itertools import dropwhile
from types import MappingProxyType
from typing import Any

import pandas as pd

from profwidgets.analysis.fusion.cluster import Cluster
from profwidgets.model.graph import Graph
from profwidgets.model.names import item_size
from profwidgets.model.tensors import FILL_TYPES, Shape, parse_shape, plain_type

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
_ONLY_AS_SPELLED = {"Max": 1, "Min": 1, "Sum": 1, "Mean": 1, "aten::select": 0, "aten::expand": 0, "aten::equal": 0}


class TypeTable:
    """`FUSIBLE_TYPES` with a user's additions."""

    def __init__(self, additions: Mapping[str, int] | None = None) -> None:
        self.additions = {plain_type(op_type): count for op_type, count in (additions or {}).items()}

    def instructions(self, op_type: str) -> int:
        """Return 0 for a type with no vector form."""
        plain = plain_type(op_type)
        return self.additions.get(plain, _ONLY_AS_SPELLED.get(op_type, FUSIBLE_TYPES.get(plain, 0)))


BUILT_IN_TYPES = TypeTable()


def single_clusters(graph: Graph, table: TypeTable, producers: Mapping[int, list[int]]) -> Iterator[Cluster]:
    """Yield a cluster for each node, in the graph's order. `producers` are the nodes that each node reads."""
    nodes = graph.nodes
    constants = nodes[nodes["kind"] == "constant"]
    scalars = {id_ for id_, shape in zip(constants["id"], constants["shape"], strict=True) if _loop(shape) == ()}
    for node in _with_stand_ins(nodes, table).itertuples(index=False):
        yield _single(node, producers, scalars)


def _with_stand_ins(nodes: pd.DataFrame, table: TypeTable) -> pd.DataFrame:
    types = nodes["op_type"].unique()
    plain = nodes["op_type"].map({op_type: plain_type(op_type) for op_type in types})
    counts = nodes["op_type"].map({op_type: table.instructions(op_type) for op_type in types})
    stand_ins = {
        "instructions": counts.where(counts > 0, nodes["kind"] == "operator"),
        "loop_axis": nodes["shape"],
        "repeats": nodes["shape"].where(plain.isin(BROADCAST_TYPES), ""),
    }
    known = {
        name: nodes[name].astype(object).where(nodes[name].notna(), guess) if name in nodes else guess
        for name, guess in stand_ins.items()
    }
    used = ["id", "op_type", "kind", "scope", "dtype", "input_dtype", "unlinked_inputs", "obstacle"]
    return nodes[used].assign(**known, plain=plain, has_vector_form=counts > 0).astype(object)


def _single(node: Any, producers: Mapping[int, list[int]], scalars: set[int]) -> Cluster:
    in_nodes = frozenset(producers[node.id]) - scalars
    reads_only_scalars = bool(producers[node.id]) and not in_nodes and not node.unlinked_inputs
    cluster = Cluster(
        id=node.id,
        nodes={node.id: None},
        in_nodes=in_nodes,
        out_nodes=frozenset([node.id]),
        instructions=int(node.instructions),
        repeats=parse_shape(str(node.repeats)) or (),
        obstacle=_obstacle(node, reads_only_scalars),
        scope=node.scope,
        loop_axis=_loop(str(node.loop_axis)),
        unlinked_inputs=node.unlinked_inputs,
    )
    if node.plain in CAST_TYPES and node.input_dtype != node.dtype:
        before, after = item_size(node.input_dtype), item_size(node.dtype)
        cluster.cast_sizes = frozenset(filter(None, (before, after)))
        if before and after and before < after:
            cluster.widened = in_nodes
        elif before and after and before > after:
            cluster.narrowing = cluster.out_nodes
    return cluster


def _obstacle(node: Any, reads_only_scalars: bool) -> str:
    if node.kind != "operator":
        return f"{node.op_type} computes nothing"
    if not node.has_vector_form:
        return f"{node.op_type} has no vector form"
    if reads_only_scalars and node.plain not in BROADCAST_TYPES | FILL_TYPES:
        return f"{node.op_type} reads only scalars, and its instruction needs a vector"
    return f"{node.op_type} {node.obstacle}" if node.obstacle else ""


def _loop(text: str) -> Shape | None:
    """Leading axes of size 1 make no difference to a loop."""
    shape = parse_shape(text)
    return tuple(dropwhile(lambda axis: axis == 1, shape)) if shape and shape[0] == 1 else shape


def broadcasts_inline(shape: str, input_shapes: str) -> bool:
    """Tell whether an elementwise node broadcasts an input that is not a scalar."""
    return bool(shape) and any(_loop(text) not in (None, (), _loop(shape)) for text in input_shapes.split(";"))
