"""Which rank holds the job back. Each rank is reduced to a few small tables, and the job is solved from those."""

from profwidgets.analysis.ranks.answers import bandwidth, collectives, link_matrix, stages, stragglers
from profwidgets.analysis.ranks.clocks.offsets import align_clocks, clock_offsets

__all__ = ["align_clocks", "bandwidth", "clock_offsets", "collectives", "link_matrix", "stages", "stragglers"]
