"""How far each kind of call is from the hardware's limit."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import TypeAlias

import pandas as pd

from profwidgets.analysis.efficiency import wording
from profwidgets.analysis.efficiency.limits import DeviceChoice
from profwidgets.analysis.efficiency.rating import MATRIX_FAMILIES, Rating
from profwidgets.meaning.families import family_of
from profwidgets.meaning.work import Formula
from profwidgets.meaning.work.call import Call, UnknownError, Work
from profwidgets.model.profile import Profile, require_profile

OwnFormula: TypeAlias = Callable[[Call], tuple[float, float] | None]


def efficiency(
    profile: Profile, *, device: DeviceChoice = None, formulas: Mapping[str, OwnFormula] | None = None
) -> pd.DataFrame:
    """Return a row per `op_type`, `shapes` and `dtypes`, the longest first.

    `calls`, `device_ns` and `lost_ns` are per step and rank. `limit_share` is the time at the limit over the time
    taken, and `bound` says whether `compute` or `memory` sets that limit. There are also `family`, `flops_per_call`,
    `bytes_per_call`, `tflop_per_s`, `tb_per_s` and `above_limit`, and with hardware counters `busiest_unit` and
    `busiest_share`. What has no formula is NaN. `attrs` has `covered_share`, `utilisation` and a `summary`.

    Args:
        device: A name such as "H100", or TFLOP/s by type with the bandwidth: `{"bfloat16": 400, "tb_per_s": 1.6}`.
            By default the profile's own. For what is unknown, the best rate that the run reached stands in.
        formulas: By `op_type`, a function from a call, with `shapes`, `dtypes` and `scalars`, to its operations and
            bytes, or to None.
    """
    require_profile(profile, "efficiency")
    rating = Rating(profile, device, checked_formulas(formulas))
    table = rating.table
    table.attrs = {
        "covered_share": rating.covered_share,
        "utilisation": rating.utilisation,
        "summary": " ".join([wording.headline(rating), *wording.notes(rating, profile)]),
    }
    return table


def checked_formulas(formulas: Mapping[str, OwnFormula] | None) -> dict[str, Formula]:
    if formulas is None:
        return {}
    if not isinstance(formulas, Mapping) or not all(map(callable, formulas.values())):
        raise TypeError('`formulas` has a function for each type, as in {"my::op": lambda call: (flops, bytes)}.')
    return {op_type: partial(_own_work, formula) for op_type, formula in formulas.items()}


def _own_work(formula: OwnFormula, call: Call) -> Work:
    """A fault in a user's formula is raised, where one of ours would only leave the row empty."""
    if not any(call.shapes):
        raise UnknownError
    try:
        answer = formula(call)
    except Exception as error:
        raise RuntimeError(f"The formula for {call.op_type} failed on the shapes {call.shapes}: {error!r}") from error
    if answer is None:
        raise UnknownError
    is_pair = isinstance(answer, tuple | list) and len(answer) == 2 and all(isinstance(one, Real) for one in answer)
    if not is_pair or not (answer[0] >= 0 and answer[1] > 0):
        raise TypeError(f"The formula for {call.op_type} must return operations and bytes, or None; not {answer!r}.")
    is_matrix_work = family_of(call.op_type, call.kernel) in MATRIX_FAMILIES
    return Work(*answer, call.math(call.inputs[0]) if is_matrix_work else "")
