"""What a run ran on, and the advice that depends on it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Platform:
    """`has_own_kernel_types` if a kernel is named for the vendor's operator, and not for the framework's."""

    name: str
    has_own_kernel_types: bool = False
    launches_programs: bool = False  # one call runs a whole compiled program, whose kernels are its operators
    how_to_capture: str = "Capture the step as a graph (torch.cuda.graph, or torch.compile with mode='reduce-overhead')"
    how_to_fuse: str = "torch.compile or a fused operator"
    how_to_keep_layout: str = "Keep convolutional models and their input in channels_last"


CPU, GPU, ROCM = Platform("CPU"), Platform("GPU"), Platform("ROCm")
XPU = Platform("XPU", how_to_capture="Compile the step with torch.compile")
MTIA = Platform("MTIA", how_to_capture="Compile the step with torch.compile")
ASCEND = Platform(
    "Ascend",
    has_own_kernel_types=True,
    how_to_capture="Capture the step with torch.npu.graph or TorchAir, and set TASK_QUEUE_ENABLE=2",
    how_to_fuse="TorchAir or a fused torch_npu operator",
    how_to_keep_layout="Try torch.npu.config.allow_internal_format = False, which avoids TransData between operators",
)
_UNDER_XLA = [
    Platform(
        f"XLA on {device}",
        launches_programs=True,
        how_to_capture="Put the whole step, or several steps with lax.scan, under one jax.jit",
        how_to_fuse="one jax.jit around them, or a Pallas kernel",
        how_to_keep_layout="Keep arrays in the layout and type that the products use, such as NHWC for convolutions",
    )
    for device in ("CPU", "GPU", "ROCm", "TPU")
]
PLATFORMS = {platform.name: platform for platform in (CPU, GPU, ROCM, XPU, MTIA, ASCEND, *_UNDER_XLA)}

_RUNTIME_CALLS = {
    ROCM: "hip[A-Z]",
    XPU: "(ur|ze|pi)[A-Z]",
    MTIA: "runFunction",
    ASCEND: "AscendCL@|aclrt|Enqueue",
    GPU: "cu(da)?[A-Z]",
}


def platform_of(runtime_calls: Iterable[str], device: str) -> Platform:
    """Tell an accelerator by the calls into its runtime, and else by the device's name."""
    calls = set(runtime_calls)
    for platform, prefix in _RUNTIME_CALLS.items():
        if any(re.match(prefix, call) for call in calls):
            return platform
    return ROCM if re.search(r"\b(AMD|Instinct|Radeon)\b", device) else GPU


def under_xla(device: str) -> Platform:
    return PLATFORMS.get(f"XLA on {device}", PLATFORMS["XLA on GPU"])
