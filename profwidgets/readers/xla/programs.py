"""The compiled programs in an `xplane.pb`: what each instruction reads, and where in the user's code it comes from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from profwidgets.model.tensors import Tensor
from profwidgets.readers.xla.messages import parse, text_of

_DTYPES = dict(enumerate("bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split(), 1))
_DTYPES |= {15: "complex64", 16: "bfloat16", 18: "complex128", 19: "float8_e5m2", 20: "float8_e4m3fn"}
_LOCAL_ID = 2**32 - 1  # newer versions put the computation's id above an instruction's


class Instruction(NamedTuple):
    opcode: str = ""
    op_name: str = ""
    frame: str = ""
    inputs: tuple[Tensor, ...] = ()


class Program:
    def __init__(self, content: bytes) -> None:
        self._module = parse("Program", content).module
        self._computations = {computation.id: computation for computation in self._module.computations}
        self._named: dict[str, tuple[Any, dict[int, Any]]] = {}
        for computation in self._module.computations:
            by_id = {instruction.id & _LOCAL_ID: instruction for instruction in computation.instructions}
            self._named |= {text_of(instruction.name): (instruction, by_id) for instruction in by_id.values()}

    def instruction(self, name: str) -> Instruction:
        if name not in self._named:
            return Instruction()
        found, neighbours = self._named[name]
        operands = (neighbours.get(operand & _LOCAL_ID) for operand in found.operands)
        inputs = tuple(_tensor(operand.shape) if operand else Tensor() for operand in operands)
        origin = self._origin(found)
        return Instruction(text_of(found.opcode), text_of(origin.op_name), self._frame(origin), inputs)

    def _origin(self, instruction: Any) -> Any:
        """A fusion that names none has that of the last operation within it."""
        if b"/" in instruction.origin.op_name:
            return instruction.origin
        called = [self._computations[number] for number in instruction.called if number in self._computations]
        inner = [one.origin for computation in called for one in computation.instructions if b"/" in one.origin.op_name]
        return inner[-1] if inner else instruction.origin

    def _frame(self, origin: Any) -> str:
        index = self._module.frames
        frame = _counted_from_one(index.frames, origin.frame)
        if frame and (location := _counted_from_one(index.locations, frame.location)):
            file = text_of(_counted_from_one(index.files, location.file) or b"")
            function = text_of(_counted_from_one(index.functions, location.function) or b"")
            return f"{file}({location.line}): {function}"
        return f"{text_of(origin.file)}({origin.line}): " if origin.file else ""


def _counted_from_one(entries: Sequence[Any], number: int) -> Any:
    return entries[number - 1] if 0 < number <= len(entries) else None


def _tensor(shape: Any) -> Tensor:
    """A tuple or a token is of no type here."""
    dtype = _DTYPES.get(shape.element_type)
    return Tensor(tuple(shape.axes), dtype) if dtype else Tensor()
