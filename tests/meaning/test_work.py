import pytest

from profwidgets.meaning.devices import DEVICES, named_device, recorded_device
from profwidgets.meaning.work import formula_of, work_of
from profwidgets.meaning.work.call import Call

HALF = "c10::Half"
CAUSAL = {"recorded_scalars": ["", "", "", "0.", "True"]}
CASES = [
    (Call("aten::_int_mm", "32,64;64,16", "signed char;signed char"), 2 * 32 * 64 * 16, 2048 + 1024 + 512 * 4),
    (Call("aten::_grouped_mm", "100,64;4,64,16;4", f"{HALF};{HALF};int"), 2 * 100 * 64 * 16, 12800 + 8192 + 16 + 3200),
    (Call("aten::_grouped_mm", "64,100;100,16;4", f"{HALF};{HALF};int"), 2 * 100 * 64 * 16, 12800 + 3200 + 16 + 8192),
    (Call("aten::_weight_int8pack_mm", "2,64;16,64;16", f"{HALF};signed char;{HALF}"), 4096, 256 + 1024 + 32 + 64),
    (
        Call("aten::_scaled_dot_product_flash_attention", "1,8,10,4;1,2,10,4;1,2,10,4", ";".join([HALF] * 3), **CAUSAL),
        4 * 8 * 50 * 4,
        2 * (320 + 80 + 80 + 320),
    ),
    (Call("aten::add", "8,4;8,4", f"float;{HALF}", strides=[[4, 1], [0, 1]]), 32, 128 + 8 + 128),
    (Call("aten::gt", "8,1;4", "float;float"), 32, 32 + 16 + 32),
    (Call("aten::sum", "8,4;", "float;ScalarList", recorded_scalars=["", "[-1]"]), 32, 128 + 32),
    (Call("aten::cat", "2,4|3,4;", "TensorList;Scalar", kernel="CatArrayBatchedCopy<OpaqueType<2u>>"), 0, 80),
    (Call("GroupedMatmul", "100,64;4,64,16", "INT8;INT8", "100,16", "FLOAT16"), 204800, 6400 + 4096 + 3200),
    (Call("BatchMatMulV2", "3,64,32;3,64,16", "FLOAT;FLOAT", "3,32,16", "FLOAT"), 196608, 4 * (6144 + 3072 + 1536)),
    (Call("Slice", "1000,8;2;2", "FLOAT;INT64;INT64", "10,8", "FLOAT"), 0, 640),
]


def work(call):
    return work_of(formula_of(call.op_type, is_vendors="::" not in call.op_type), call)


@pytest.mark.parametrize(("call", "flops", "moved"), CASES, ids=lambda value: getattr(value, "op_type", ""))
def test_operations_and_bytes(call, flops, moved):
    assert work(call)[:2] == (flops, moved)


@pytest.mark.parametrize(
    "call",
    [
        Call("aten::mm", "8,4", "float"),
        Call("aten::mm", "8,x;4,-2", "float;float"),
        Call("aten::mm", "8,0;0,4", "float;float"),
        Call("aten::add", "8;8", "posit;posit"),
        Call("aten::cat", "2,4|3,4;", "TensorList;Scalar", kernel="cat"),
        Call("aten::convolution", "1,3,8,8;4,3,3,3;;;;;;;", "float;float;;;;;;;"),
        Call("aten::_scaled_dot_product_flash_attention", "1,8,10,4;1,2,10,4;1,2,10,4;;", "float;float;float;;"),
    ],
)
def test_what_was_not_recorded_is_not_guessed(call):
    assert work(call) is None


@pytest.mark.parametrize(
    ("recorded", "name"),
    [
        ("NVIDIA A100-SXM4-80GB", "A100 80GB"),
        ("NVIDIA H100 PCIe", "H100 PCIe"),
        ("AMD Instinct MI300X VF", "MI300X"),
        ("NVIDIA H100 80GB HBM3 MIG 1g.10gb", None),
        ("NVIDIA H200 NVL", None),
        ("NVIDIA GB200", None),
        ("Ascend910B", None),
    ],
)
def test_a_device_is_known_only_by_its_exact_part(recorded, name):
    assert getattr(recorded_device(recorded), "name", None) == name


def test_every_device_can_be_named():
    assert [named_device(device.name) for device in DEVICES] == list(DEVICES)
