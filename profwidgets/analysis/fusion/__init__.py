"""Which operators could run as one vector kernel, what that would save, and why a chain breaks where it does."""

from profwidgets.analysis.fusion.infer import infer_graph
from profwidgets.analysis.fusion.result import Fusion, MergeError, fuse
from profwidgets.meaning.operator_types import FUSIBLE_TYPES

__all__ = ["FUSIBLE_TYPES", "Fusion", "MergeError", "fuse", "infer_graph"]
