"""How many operations a call does, and how many bytes it must move."""

from collections.abc import Callable

from profwidgets.meaning.work import ascend, aten
from profwidgets.meaning.work.call import Call, UnknownError, Work

Formula = Callable[[Call], Work]


def formula_of(op_type: str, *, is_vendors: bool) -> Formula | None:
    """`is_vendors` if the type is that of a vendor's kernel, which records its outputs, and not a framework's."""
    return ascend.formula_of(op_type) if is_vendors else aten.formula_of(op_type)


def work_of(formula: Formula, call: Call) -> Work | None:
    """Return None where the recording lacks what the formula needs, or holds another signature than it knows."""
    try:
        work = formula(call)
    except (UnknownError, IndexError, ValueError, ZeroDivisionError, OverflowError):
        return None
    return work if work.bytes > 0 and work.flops >= 0 else None
