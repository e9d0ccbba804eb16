"""The dense peaks and the memory bandwidth of devices. A figure that is not known is left out, never guessed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Device:
    """`tflop_per_s` is by number type, for matrix products with no sparsity. `pattern` finds it in a recorded name."""

    name: str
    pattern: str
    tflop_per_s: Mapping[str, float]
    tb_per_s: float | None
    source: str


def _peaks(half: float, **others: float) -> dict[str, float]:
    return {"float16": half, "bfloat16": half, **others}


def _cube(cores: int, gigahertz: float) -> dict[str, float]:
    """A cube unit multiplies two 16 × 16 matrices of half precision in a cycle."""
    half = round(cores * gigahertz * 2 * 16**3 / 1000)
    return _peaks(half, int8=2 * half)


_A100 = _peaks(312, float64=19.5, float32=19.5, tf32=156, int8=624)
_HOPPER = _peaks(989.4, float64=67, float32=67, tf32=494.7, float8=1978.9, int8=1978.9)
_CDNA3 = _peaks(1307.4, float64=163.4, float32=163.4, tf32=653.7, float8=2614.9, int8=2614.9)
_A100_SHEET, _H100_SHEET = (
    f"NVIDIA's published figures: {part} Tensor Core GPU datasheet" for part in ("A100", "H100")
)
_DERIVED = "Derived, and not a figure of Huawei's: {} cube units at {} GHz"

# The first that matches counts.
DEVICES = (
    Device(
        "V100 SXM2",
        r"\bV100.(SXM2|DGXS)",
        {"float16": 125, "float32": 15.7, "float64": 7.8},
        0.9,
        "NVIDIA's published figures: V100 Tensor Core GPU datasheet",
    ),
    Device("A100 PCIe 80GB", r"\bA[18]00.80GB.PCIe", _A100, 1.935, _A100_SHEET),
    Device("A100 80GB", r"\bA[18]00.SXM4.80GB", _A100, 2.039, _A100_SHEET),
    Device("A100 40GB", r"\bA[18]00.(SXM4|PCIe).40GB", _A100, 1.555, _A100_SHEET),
    Device("A100", r"\bA100.PG\d", _A100, None, _A100_SHEET),
    Device(
        "L40S",
        r"\bL40S\b",
        _peaks(362, float32=91.6, tf32=183, float8=733, int8=733),
        0.864,
        "NVIDIA's published figures: L40S datasheet",
    ),
    Device(
        "H100 PCIe",
        r"\bH100 PCIe",
        _peaks(756, float64=51, float32=51, tf32=378, float8=1513, int8=1513),
        2.0,
        _H100_SHEET,
    ),
    Device(
        "H100 NVL",
        r"\bH100 NVL",
        _peaks(835, float64=60, float32=60, tf32=417, float8=1670, int8=1670),
        3.9,
        _H100_SHEET,
    ),
    Device("H100", r"\bH100.(80GB HBM3|SXM)", _HOPPER, 3.35, _H100_SHEET),
    Device("H200", r"\bH200\b(?! NVL)", _HOPPER, 4.8, "NVIDIA's published figures: H200 Tensor Core GPU datasheet"),
    Device(
        "B200",
        r"\bB200\b",
        _peaks(2250, float32=75, tf32=1100, float8=4500, int8=4500),
        7.7,
        "NVIDIA's published figures: Blackwell datasheet, for HGX B200",
    ),
    Device(
        "MI250X",
        r"\bMI250X\b(?!.*MI250\b)",
        _peaks(191.5, float64=47.9, float32=47.9, int8=191.5),
        1.6,
        "AMD's published figures: Instinct MI200 series datasheet, halved, since each die is a device",
    ),
    Device("MI300X", r"\bMI300X\b", _CDNA3, 5.3, "AMD's published figures: Instinct MI300X data sheet"),
    Device("MI325X", r"\bMI325X\b", _CDNA3, 6.0, "AMD's published figures: Instinct MI325X data sheet"),
    Device(
        "MI355X",
        r"\bMI355X\b",
        _peaks(2516.6, float64=78.6, float32=157.3, float8=5033.2, int8=5033.2),
        8.0,
        "AMD's published figures: Instinct MI355X GPU data sheet",
    ),
    Device("Ascend 910B2", r"910B2\b", _cube(24, 1.8), None, _DERIVED.format(24, 1.8)),
    Device("Ascend 910B3", r"910B3\b", _cube(20, 1.8), None, _DERIVED.format(20, 1.8)),
    Device("Ascend 910B4", r"910B4\b", _cube(20, 1.65), None, _DERIVED.format(20, 1.65)),
)


def recorded_device(name: str) -> Device | None:
    """Return the device that a profile names. A slice of one has other limits, and is not known."""
    if re.search(r"\bMIG\b", name):
        return None
    return next((device for device in DEVICES if re.search(device.pattern, name, re.IGNORECASE)), None)


def named_device(name: str) -> Device | None:
    """Return the device that a user names, as the table or as a profile does."""
    wanted = _plain(name)
    return next((device for device in DEVICES if _plain(device.name) == wanted), None) or recorded_device(name)


def _plain(name: str) -> str:
    return re.sub(r"nvidia|amd|instinct|ascend|[^a-z\d]", "", name.lower())
