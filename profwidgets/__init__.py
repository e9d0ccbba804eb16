"""Why one run is slower than another, which rank holds a job back, and what a change would gain."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from profwidgets.analysis.breakdown import breakdown as breakdown
    from profwidgets.model.errors import ProfileError as ProfileError
    from profwidgets.model.errors import ProfileWarning as ProfileWarning
    from profwidgets.model.profile import Profile as Profile
    from profwidgets.readers.load import load as load
    from profwidgets.samples import sample as sample
    from profwidgets.samples import sample_path as sample_path

# Each name is imported on first use, so that workers and scripts do not pay for plotly and the widgets.
_MODULES = {
    "model.errors": "ProfileError ProfileWarning",
    "model.profile": "Profile",
    "readers.load": "load",
    "samples": "sample sample_path",
    "analysis.breakdown": "breakdown",
    "analysis.stats": "duration_stats pool_stats diff_ratio",
    "analysis.comparison": "compare Comparison",
    "analysis.matching": "match_sequences",
    "model.graph": "Graph",
    "readers.graphs.load": "load_graph",
    "analysis.fusion": "infer_graph fuse Fusion MergeError FUSIBLE_TYPES",
    "analysis.ranks": "clock_offsets align_clocks collectives stragglers bandwidth link_matrix",
    "surveying": "survey Survey",
    "analysis.prediction": "what_if critical_path Scale Fuse EvenRanks OverlapCommunication RemoveLaunchOverhead "
    "KernelTimesFrom",
    "analysis.findings": "findings",
    "widgets.comparison_table": "ComparisonTable",
    "widgets.quantile_plot": "QuantilePlot",
    "widgets.cluster_dag": "ClusterDag",
    "widgets.timeline": "Timeline",
    "widgets.rank_map": "RankMap",
    "widgets.what_if": "WhatIf",
    "report.perfetto": "export_trace",
}
_HOMES = {name: f"profwidgets.{module}" for module, names in _MODULES.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'profwidgets' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
