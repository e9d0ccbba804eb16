"""Why one run is slower than another."""

from profwidgets.analysis.comparison.comparison import Comparison, compare

__all__ = ["Comparison", "compare"]
