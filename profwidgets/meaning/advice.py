"""Advice that names a framework's or a vendor's options, and is the same on every platform."""

HOW_TO_RECORD = {
    "kernels": "Record with activities=[ProfilerActivity.CUDA], or ProfilerActivity.NPU on Ascend.",
    "operators": "Record with activities=[ProfilerActivity.CPU].",
    "modules": "Record with with_stack=True (on Ascend also with_modules=True).",
    "runtime": "Record with activities=[ProfilerActivity.CUDA], or on Ascend with profiler_level=ProfilerLevel.Level1.",
    "communication": "A distributed job records them with activities=[ProfilerActivity.CUDA], or ProfilerActivity.NPU.",
    "memory": "Record with profile_memory=True.",
    "sequence": "Record with activities=[ProfilerActivity.CPU].",
}
"""The profiler option that fills each table."""

NO_SHAPES = "Record with record_shapes=True, or on Ascend at level 1 or above."

AUXILIARY_CORE = "AI CPU"
"""What the core is called that kernels fall back to."""
AVOID_FALLBACKS = (
    "These usually fall back for their data type: use int32 for int64 and float32 for float64. "
    "Replace indexing by a mask with multiplication or torch.where."
)
