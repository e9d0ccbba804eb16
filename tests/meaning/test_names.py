import pytest

from profwidgets.meaning.collectives import collective_type
from profwidgets.meaning.host_names import range_type
from profwidgets.meaning.kernel_names import bare_kernel_name


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("nccl:_all_gather_base", "all_gather"),
        ("c10d::_reduce_scatter_base_", "reduce_scatter"),
        ("alltoall_base", "all_to_all"),
        ("hcom_allReduce__271_0_1", "all_reduce"),
        ("hcom_receive__1_2_1", "recv"),
        ("ncclDevKernel_Reduce_Sum_f32_RING_LL(ncclDevComm*)", "reduce"),
        ("ncclDevKernel_Generic(ncclDevComm*, channelMasks, ncclWork*)", ""),
        ("void vllm::cross_device_reduce_1stage<__half, 8>(RankData*)", "all_reduce"),
    ],
)
def test_collective_type(name, expected):
    assert collective_type(name) == expected


def test_bare_kernel_name():
    name = "void at::native::(anonymous namespace)::reduce<4, op<float, f(int)> >(int, at::Array<char*, 2>)"
    assert bare_kernel_name(name) == "at::native::reduce"


def test_counters_do_not_tell_ranges_apart():
    assert range_type("step 12: layer_3 fp8 all2all") == range_type("step 7: layer_20 fp8 all2all")
    assert range_type("fp8") != range_type("fp16")
