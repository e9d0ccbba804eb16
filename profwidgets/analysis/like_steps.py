"""Which steps should take the same time: those of one phase, and of about as many tokens."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from profwidgets.model.arrays import Ints
from profwidgets.model.profile import Profile

_LIKE_SIZE = 1.03  # batches that differ by more could take longer by the smallest change that is reported


def likeness(profiles: Sequence[Profile]) -> list[Ints]:
    """Return for each window of each profile a number that like steps share, in all of the profiles."""
    kinds = pd.concat([profile.step_kinds for profile in profiles])
    tokens = kinds["tokens"].fillna(-1).to_numpy(dtype=np.int64)
    smallest: list[int] = []
    for count in np.unique(tokens).tolist():
        if not smallest or count > _LIKE_SIZE * smallest[-1]:
            smallest.append(count)
    numbers = kinds.groupby([kinds["phase"].to_numpy(), np.searchsorted(smallest, tokens, "right")]).ngroup().to_numpy()
    return np.split(numbers, np.cumsum([len(profile.windows) for profile in profiles])[:-1])
