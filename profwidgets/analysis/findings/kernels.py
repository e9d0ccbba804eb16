"""Kernels that need not run, or not like this."""

import numpy as np

from profwidgets.analysis.findings.suspicion import Cure, Run, Suspicion
from profwidgets.analysis.fusion import fuse, infer_graph
from profwidgets.analysis.prediction import Fuse
from profwidgets.model import labels, links, prose
from profwidgets.model.arrays import marked, pick
from profwidgets.model.units import format_count

_CONVERTING_TYPES = ("Cast", "TransData", "TransDataRNN", "Transpose", "TransposeD")
_CONVERTING_KERNEL = r"nchwToNhwc|nhwcToNchw|batched_transpose|transpose_NCHW2|transpose_CNHW2|tensorTransformGeneric"
_CONVERTING_OPERATOR = r"^aten::(_to_copy|contiguous)$|^npu::_?npu_(dtype|format)_cast$"


def fusible_chains(run: Run) -> Suspicion | None:
    if not len(run.rows(run.events.is_kernel)):
        return None
    fusion = fuse(infer_graph(run.profile))
    if fusion.patterns.empty:
        return None
    chains, best = fusion.patterns["count"].sum(), fusion.patterns.iloc[0]
    evidence = (
        f"Chains of elementwise kernels ({format_count(chains)} a step) could each be one kernel. The best is "
        f"{prose.shorten(best['operators'], 120)} ({format_count(best['count'])} a step). "
        "The chains are inferred, the fused times are estimates, and the gain includes the launches that go away."
    )
    evidence = " ".join([evidence, *fusion.graph.notes[1:]])
    compiler = (
        "TorchAir or a fused torch_npu operator" if run.profile.is_ascend else "torch.compile or a fused operator"
    )
    advice = f"Use {compiler} for them. ClusterDag(fuse(infer_graph(profile))) shows every chain."
    return Suspicion("Fusible chains", evidence, advice, Fuse(fusion))


def conversions(run: Run) -> Suspicion | None:
    events = run.events
    operators = events.named(_CONVERTING_OPERATOR) & ~events.is_loading
    operators = gone = links.outermost(events.parent, operators)
    converting = operators
    if run.profile.recording.has_device_work:
        kernels = np.flatnonzero(events.of_kind("kernel"))
        caller = links.nearest(events.parent, operators, events.launcher[kernels])
        converting = events.of_kind("kernel") & (
            labels.among(events.frame["op_type"], *_CONVERTING_TYPES) | events.named(_CONVERTING_KERNEL)
        )
        converting[kernels] |= pick(operators, caller, False)
        gone = converting | marked(caller, len(events))
    if not len(rows := run.rows(converting)):
        return None
    evidence = (
        f"Kernels that only change a tensor's type or layout ({run.count(rows)} a step) take {run.time(rows)}: "
        f"{run.largest(rows)}."
    )
    layout = (
        "Try torch.npu.config.allow_internal_format = False, which avoids TransData between operators"
        if run.profile.is_ascend
        else "Keep convolutional models and their input in channels_last"
    )
    advice = f"{layout}; hold weights in the type that they are used in; and avoid permuting before contiguous()."
    return Suspicion(
        "Layout conversions and casts", evidence, advice, Cure(lambda replay: replay.scaled_events(gone, 0.0))
    )


def ai_cpu_fallbacks(run: Run) -> Suspicion | None:
    events = run.events
    fallbacks = events.of_kind("kernel") & labels.among(events.frame["core"], "AI_CPU", "KERNEL_AICPU")
    if not len(rows := run.rows(fallbacks)):
        return None
    evidence = (
        f"Kernels on the AI CPU ({run.count(rows)} a step) take {run.time(rows)}: {run.largest(rows)}. "
        "The gain is an upper bound: it leaves them no time at all."
    )
    advice = (
        "These usually fall back for their data type: use int32 for int64 and float32 for float64. "
        "Replace indexing by a mask with multiplication or torch.where."
    )
    return Suspicion("AI CPU fallbacks", evidence, advice, Cure(lambda replay: replay.scaled_events(fallbacks, 0.0)))
