"""JAX records nothing while `x.block_until_ready()` waits. Without the wait, the host would seem to be the limit."""

import numpy as np
import pandas as pd

from profwidgets.meaning.host_names import INFERRED_WAIT
from profwidgets.model import labels, schema
from profwidgets.model.arrays import LONG_AGO, pick

_SHORTEST_NS = 100_000  # a shorter silence is as likely Python's own work
_LEEWAY = 0.25  # of the silence; one that ends further from the work had another cause


def inferred(events: pd.DataFrame) -> pd.DataFrame:
    """Return an event for each silence of a calling thread that ends just after all the work launched before it."""
    starts, ends, launcher = schema.starts(events), schema.ends(events), events["launcher"].to_numpy()
    work = np.flatnonzero(schema.is_device_work(events) & (launcher >= 0))
    work = work[np.argsort(starts[launcher[work]], kind="stable")]
    launched = starts[launcher[work]]
    last_start, last_end = np.maximum.accumulate(starts[work]), np.maximum.accumulate(ends[work])
    found = [schema.table(schema.EVENTS, {})]
    for lane in events["lane"][labels.among(events["kind"], "operator")].unique():
        own = labels.among(events["lane"], lane)
        moments = np.unique(np.append(starts[own], ends[own]))
        began, lengths = moments[:-1], np.diff(moments)
        last = np.searchsorted(launched, began, side="right") - 1
        busy = np.maximum(pick(last_end, last, LONG_AGO), began) - began
        # A worker can wake the caller before it closes its own span.
        is_drained = (pick(last_start, last, LONG_AGO) < moments[1:]) & (np.abs(busy - lengths) <= _LEEWAY * lengths)
        is_wait = is_drained & (lengths >= _SHORTEST_NS)
        texts = {"side": "host", "lane": lane, "kind": "runtime", "name": INFERRED_WAIT}
        # A nanosecond shorter at each end, so that it is within whatever holds it.
        times = {"start_ns": began[is_wait] + 1, "duration_ns": lengths[is_wait] - 2}
        found.append(schema.table(schema.EVENTS, texts | times))
    return schema.concat(found)
