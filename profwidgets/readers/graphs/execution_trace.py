"""From the calls of a PyTorch execution trace to a graph: each input comes from the latest writer of its memory."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from profwidgets.meaning.operator_types import FILL_TYPES, plain_type
from profwidgets.model.errors import ProfileError
from profwidgets.model.graph import Graph, GraphBuilder
from profwidgets.readers.graphs import trace_calls
from profwidgets.readers.graphs.trace_calls import Call, Calls, View

_ALLOCATORS = frozenset("empty emptylike emptystrided newempty newemptystrided".split())
# These are spelled as if they wrote their first argument, but change only its description.
_RELABELLERS = frozenset("asstrided detach recordstream requiresgrad resize set squeeze t transpose unsqueeze".split())
_OVERWRITERS = FILL_TYPES | {"copy", "normal", "uniform", "bernoulli", "random"}
_TRANSPOSES = frozenset("t numpyt mt".split())


def read(path: Path, content: memoryview) -> tuple[Graph, Calls]:
    """Return a node for each outermost operator that does work. Views and allocations do none."""
    calls = trace_calls.decode(path, content)
    if not calls.outermost:
        raise ProfileError(f"{path} holds no operators. Start the observer before the step that you want to record.")
    flow = _DataFlow(first_free_id=calls.outermost[-1].id + 1)
    for call in calls.outermost:
        flow.follow(call)
    steps = {call.step for call in calls.outermost} - {None}
    notes = [f"The trace holds {len(steps)} steps, and totals cover all of them."] if len(steps) > 1 else []
    return flow.builder.build(name=str(path), notes=notes), calls


class _Stretch(NamedTuple):
    start: int
    end: int
    writer: int


@dataclass
class _Storage:
    """Who last wrote each stretch of one allocation. Gradient buckets hold many tensors, each with its own writer."""

    dtype: str
    outlives_trace: bool = False
    stretches: list[_Stretch] = field(default_factory=list)
    tensor_ids: set[int] = field(default_factory=set)
    transposed_ids: set[int] = field(default_factory=set)

    def overlapping(self, start: int, end: int) -> slice:
        first = bisect_right(self.stretches, start, key=lambda stretch: stretch.end)
        return slice(first, bisect_left(self.stretches, end, key=lambda stretch: stretch.start))

    def write(self, start: int, end: int, writer: int) -> None:
        covered = self.overlapping(start, end)
        old = self.stretches[covered]
        pieces = [*(s._replace(end=start) for s in old[:1]), _Stretch(start, end, writer)]
        pieces += [s._replace(start=end) for s in old[-1:]]
        self.stretches[covered] = [piece for piece in pieces if piece.start < piece.end]


class _DataFlow:
    def __init__(self, first_free_id: int) -> None:
        self.builder = GraphBuilder()
        self._storages: dict[tuple[int, str], _Storage] = {}
        self._input_ids = count(first_free_id)

    def follow(self, call: Call) -> None:
        plain = plain_type(call.name)
        given = {view.storage for views in call.arguments for view in views}
        fresh = [view for view in call.results if view.storage not in given]
        reads, changes = _effects(call)
        if plain in _ALLOCATORS or not (fresh or changes or (reads and not call.results)):
            self._allocate(fresh)
            self._note_aliases(call)
            return
        reads = [view for view in reads if not self._is_number(view)]
        for view in reads:
            self._read(view, call.id)
        writes = [*changes, *fresh]
        self.builder.add(
            call.id,
            call.name,
            call.name,
            [view.tensor for view in reads],
            [view.tensor for view in writes],
            scope="" if call.step is None else f"step {call.step}",
            obstacle=self._obstacle(reads, writes),
            # Parameters and optimizer state have to be written, whether or not anything in the trace reads them.
            is_output=any(self._storage(view).outlives_trace for view in changes),
        )
        if plain in FILL_TYPES:
            self._order_after(call, fresh)
        known = given | {view.storage for view in fresh}
        saved = list({view.storage: view for view in reversed(call.by_products) if view.storage not in known}.values())
        self._allocate([*saved, *fresh])
        for view in (*saved, *writes):
            self._storage(view).write(*_extent(view), call.id)
            self._storage(view).tensor_ids.add(view.id)

    def _order_after(self, call: Call, fresh: list[View]) -> None:
        """`ones_like(loss)` reads nothing, but it is what puts the backward pass after the forward pass."""
        for view in call.arguments[0] if fresh and call.arguments else ():
            storage = self._storage(view)
            for stretch in storage.stretches[storage.overlapping(*_extent(view))]:
                self.builder.order(stretch.writer, call.id)

    def _allocate(self, views: list[View]) -> None:
        """Storage ids are addresses, and come again once a tensor is freed."""
        for view in views:
            self._storages[view.storage] = _Storage(view.tensor.dtype, tensor_ids={view.id})

    def _storage(self, view: View) -> _Storage:
        storage = self._storages.get(view.storage)
        if storage is None or (storage.dtype != view.tensor.dtype and view.id not in storage.tensor_ids):
            storage = self._storages[view.storage] = _Storage(view.tensor.dtype, outlives_trace=True)
        return storage

    def _note_aliases(self, call: Call) -> None:
        source = next((view for views in call.arguments for view in views), None)
        for view in call.results:
            if source is None or view.storage != source.storage:
                continue
            storage = self._storage(source)
            storage.tensor_ids.add(view.id)
            is_transposed = (plain_type(call.name) in _TRANSPOSES) != (source.id in storage.transposed_ids)
            (storage.transposed_ids.add if is_transposed else storage.transposed_ids.discard)(view.id)

    def _is_number(self, view: View) -> bool:
        """PyTorch wraps the 2 of `x * 2` in a tensor, which no recorded call makes."""
        storage = self._storages.get(view.storage)
        is_known = storage is not None and view.id in storage.tensor_ids
        is_wide = view.tensor.dtype in ("double", "long", "long int")
        return view.tensor.shape == () and view.storage[1] == "cpu" and is_wide and not is_known

    def _read(self, view: View, reader: int) -> None:
        storage, (start, end) = self._storage(view), _extent(view)
        if storage.outlives_trace and not storage.stretches[storage.overlapping(start, end)]:
            input_id = next(self._input_ids)
            self.builder.add(input_id, f"tensor {view.id}", "Input", [], [view.tensor], kind="input")
            storage.write(start, end, input_id)
        for stretch in storage.stretches[storage.overlapping(start, end)]:
            size = min(view.bytes, min(end, stretch.end) - max(start, stretch.start))
            self.builder.link(stretch.writer, reader, size, (view.storage, max(start, stretch.start)))

    def _obstacle(self, reads: list[View], writes: list[View]) -> str:
        views = [view for view in (*reads, *writes) if view.tensor.shape]
        if len({view.storage[1] for view in (*views, *writes, *reads[:1])}) > 1:
            return "moves data between devices"
        return "has a tensor whose innermost stride is not 1" if any(map(self._is_strided, views)) else ""

    def _is_strided(self, view: View) -> bool:
        shape = view.tensor.shape or ()
        if not view.strides:
            # Before schema 1.1.1 only the call that made a view tells of its strides.
            storage = self._storages.get(view.storage)
            return storage is not None and view.id in storage.transposed_ids and len(shape) > 1 and 1 not in shape[-2:]
        return _innermost_stride(view) != 1


def _innermost_stride(view: View) -> int:
    strides = [
        stride for size, stride in zip(view.tensor.shape or (), view.strides, strict=False) if size != 1 and stride
    ]
    return strides[-1] if strides else 1


def _extent(view: View) -> tuple[int, int]:
    """Return the first byte of a view in its storage, and the one after its last."""
    axes = zip(view.tensor.shape or (), view.strides, strict=False)
    span = (1 + sum((int(size) - 1) * stride for size, stride in axes)) * view.item_size
    return view.offset, view.offset + max(span, view.bytes)


def _effects(call: Call) -> tuple[list[View], list[View]]:
    """Return the arguments that a call reads, and those that it changes in place."""
    plain = plain_type(call.name)
    everything = [view for views in call.arguments for view in views]
    if plain in _RELABELLERS:
        return [], []
    if not (call.schema or call.results or call.name.startswith("aten::")):
        # A compiled kernel does not say which of its arguments it writes.
        return everything, everything
    changed, overwritten = _written_arguments(call.name, call.schema)
    reads = [view for place, views in enumerate(call.arguments) if place not in overwritten for view in views]
    changes = [view for place, views in enumerate(call.arguments) if place in changed for view in views]
    return [] if plain in FILL_TYPES else reads, changes


@lru_cache(maxsize=4096)
def _written_arguments(name: str, schema: str) -> tuple[frozenset[int], frozenset[int]]:
    """Return the places of the arguments that are written, and of those among them that are not read first."""
    listed = re.sub(r"\[[^\[\]]*\]", "", schema.partition("(")[2].rpartition(") ->")[0])
    parameters = [parameter for parameter in listed.split(", ") if parameter != "*"]
    changed = {place for place, parameter in enumerate(parameters) if "!" in parameter}
    if not changed and name.endswith("_") and not name.endswith("__"):
        changed = {0}
    by_keyword = listed.partition("*")[0].count(", ") if "*" in listed else len(parameters) + 1
    overwrites = plain_type(name) in _OVERWRITERS
    return frozenset(changed), frozenset(place for place in changed if overwrites or place >= by_keyword)
