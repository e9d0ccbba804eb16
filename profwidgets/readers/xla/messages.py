"""The fields that are read of XLA's protobuf messages. Declaring them here needs no generated code."""

from functools import cache
from typing import Any

# Text is declared as bytes, so that one bad name does not fail a file; and a message as bytes, to parse it later.
_MESSAGES = {
    "Space": "1 planes Plane*, 2 errors bytes*, 3 warnings bytes*",
    "Plane": "2 name bytes, 3 lines bytes*, 4 event_kinds EventKindEntry*, 5 stat_kinds StatKindEntry*, 6 stats bytes*",
    "Line": "1 id int64, 2 name bytes, 3 start_ns int64, 4 events Event*, 10 display_id int64, 11 display_name bytes",
    "Event": "1 kind int64, 2 offset_ps int64, 3 duration_ps int64, 4 stats bytes*, 5 occurrences int64",
    "Stat": "1 kind int64, 2 real double, 3 unsigned uint64, 4 signed int64, 5 text bytes, 6 data bytes, 7 named int64",
    "EventKindEntry": "1 key int64, 2 value EventKind",
    "EventKind": "2 name bytes, 4 display_name bytes, 5 stats bytes*",
    "StatKindEntry": "1 key int64, 2 value StatKind",
    "StatKind": "2 name bytes",
    "Program": "1 module Module",
    "Module": "3 computations Computation*, 17 frames Frames",
    "Computation": "2 instructions Instruction*, 5 id int64",
    "Instruction": "1 name bytes, 2 opcode bytes, 3 shape Shape, 7 origin Origin, 35 id int64, 36 operands int64*, "
    "38 called int64*",
    "Shape": "2 element_type int64, 3 axes int64*",
    "Origin": "2 op_name bytes, 3 file bytes, 4 line int64, 15 frame int64",
    "Frames": "1 files bytes*, 2 functions bytes*, 3 locations Location*, 4 frames Frame*",
    "Location": "1 file int64, 2 function int64, 3 line int64",
    "Frame": "1 location int64",
}
_PACKAGE = "profwidgets"


class DamageError(ValueError):
    """The bytes are not that message."""


def parse(message: str, content: bytes) -> Any:
    made, failure = _classes()
    try:
        return made[message].FromString(content)
    except failure as error:
        raise DamageError(message) from error


def text_of(content: bytes) -> str:
    return content.decode(errors="replace")


@cache
def _classes() -> tuple[dict[str, Any], type[Exception]]:
    """Other formats do not pay for importing protobuf."""
    from google.protobuf import descriptor_pb2, message, message_factory

    fields = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name=f"{_PACKAGE}.proto", package=_PACKAGE)
    for name, declarations in _MESSAGES.items():
        described = file.message_type.add(name=name)
        for number, field_name, declared in map(str.split, declarations.split(",")):
            label = fields.LABEL_REPEATED if declared.endswith("*") else fields.LABEL_OPTIONAL
            field, kind = described.field.add(name=field_name, number=int(number), label=label), declared.rstrip("*")
            if kind in _MESSAGES:
                field.type, field.type_name = fields.TYPE_MESSAGE, f".{_PACKAGE}.{kind}"
            else:
                field.type = getattr(fields, f"TYPE_{kind.upper()}")
    made = message_factory.GetMessages([file])
    return {name: made[f"{_PACKAGE}.{name}"] for name in _MESSAGES}, message.DecodeError
