"""Which device events communicate, copy or only wait. The names are those that the libraries' sources give."""

import pytest
from support import Trace, of_kind, real

import profwidgets as pw


def kind_of(name, **arguments):
    return Trace().kernel(name, 10, 5, launched=1, **arguments).load().events["kind"].iloc[-1]


@pytest.mark.parametrize(
    "name",
    [
        "void primus_turbo::deep_ep::intranode::notify_dispatch<8>(int const*)",
        "void fork::internode::cached_notify<false>(int)",
        "_ZN7deep_ep9intranode7combineI13__nv_bfloat16Li8ELi768EEEvPT_",
        "void mori::moe::EpDispatchIntraNodeKernel<hip_bfloat16>(Args)",
        "_ZN5aiter26cross_device_reduce_2stageIDF16bLi8EEEvPNS_8RankDataE",
        "void (anonymous namespace)::multimem_all_reduce_kernel<c10::BFloat16, 16>(void*)",
        "void nvshmemi_proxy_quiet_entrypoint()",
        "kuserbuffers_pushrecv(int)",
        "rcclGenericKernel<1, false>(ncclDevComm*)",
        "void cutlass::device_kernel<GemmAllReduce<Sm90, 128> >(Params)",
        "hccl::allreduce",
    ],
)
def test_communicates(name):
    assert kind_of(name) == "collective"


@pytest.mark.parametrize(
    "name",
    [
        "void small_reduce_kernel<float>(float*)",
        "void block_all_reduce_sum_f32_kernel<256>(float*)",
        "void deep_ep::layout::get_dispatch_layout<256, 32, 8>(long const*)",
        "void deep_ep::internode::get_dispatch_layout<256, 32, 8>(long const*)",
        "void at::native::reduce_kernel<512, 1, AllReduceOp>(Op)",
        "void at::native::_scatter_gather_elementwise_kernel<128, 4>(int)",
        "void flash::flash_fwd_splitkv_combine_kernel<Traits>(Params)",
        "triton_red_fused_all_gather_into_tensor_mul_3",
        "moe_dispatch_kernel",
    ],
)
def test_only_computes(name):
    assert kind_of(name) == "kernel"


@pytest.mark.parametrize(
    ("name", "kind"),
    [("__amd_rocclr_streamOpsWait", "other"), ("memset32", "copy"), ("memcpy32_post", "copy"), ("EVENT_WAIT", "other")],
)
def test_is_filed_as_a_kernel_but_computes_nothing(name, kind):
    assert kind_of(name) == kind


def test_mtia_waits_and_records_are_no_work():
    assert [kind_of(name, cat="mtia_ccp_events") for name in ("event_wait", "event_record", "add")] == [
        "other",
        "other",
        "kernel",
    ]


def test_arguments_come_before_the_name():
    assert kind_of("triton_poi_fused_0", **{"Collective name": "allreduce"}) == "collective"


@pytest.mark.parametrize("caller", ["xccl:all_reduce", "symm_mem::one_shot_all_reduce", "_C_custom_ar::all_reduce"])
def test_the_launcher_comes_before_the_name(caller):
    trace = Trace().annotation(caller, 0, 20).kernel("mystery", 30, 5, launched=1)
    events = trace.operator("aten::cat", 5, 5).kernel("flatten", 40, 5, launched=6).load().events.set_index("name")
    assert events.loc[["mystery", "flatten"], "kind"].tolist() == ["collective", "kernel"]
    assert events.loc["mystery", "op_type"] == "all_reduce"


def test_an_operator_that_only_serves_a_collective_computes():
    profile = Trace().operator("fsdp::all_gather_copy_in", 0, 20).kernel("chunk", 30, 5, launched=1).load()
    assert len(of_kind(profile, "kernel")) == 1


def test_an_ascend_kernel_that_both_computes_and_communicates(tmp_path):
    rows = ["Name,Type,Accelerator Core,Start Time(us),Duration(us)", "a,MatmulAllReduce,MIX_AIC,1,5"]
    rows += ["b,MoeDistributeDispatchV2,MIX_AIV,7,5", "Default/AllReduceCell/Mul-op1,Mul,AI_CORE,13,5"]
    (tmp_path / "kernel_details.csv").write_text("\n".join(rows))
    events = pw.load(tmp_path).events
    assert events["kind"].tolist() == ["collective", "collective", "kernel"]
    assert events["op_type"].tolist() == ["all_reduce", "all_to_all", "Mul"]


def test_a_templates_identity_survives():
    gemms = [
        f"void cutlass::device_kernel<cutlass::gemm::GemmUniversal<Shape<{tile}, 64>, half> >(P)"
        for tile in (64, 128, 64)
    ]
    others = [
        "void cutlass::device_kernel<flash::FlashAttnFwdSm90<A, B> >(P)",
        "void cutlass::Kernel2<cutlass_80_gemm_tn>(P)",
    ]
    trace = Trace()
    for place, name in enumerate([*gemms, *others]):
        trace.kernel(name, 10 * place, 4)
    profile = trace.load()
    types = profile.events["op_type"].tolist()
    assert (len(set(types)), types[0], types[4]) == (4, types[2], "cutlass::Kernel2[cutlass_80_gemm_tn]")
    assert profile.events["family"].tolist() == ["matmul"] * 3 + ["attention", "matmul"]
    halved = pw.what_if(profile, pw.Scale(0.5, op_type="cutlass::device_kernel"))
    assert halved.events["duration_ns"].tolist() == [2000] * 4 + [4000]


def test_a_user_overrules_in_load_and_in_survey(tmp_path):
    trace = Trace().kernel("my_exchange", 0, 30).collective(30, 20).kernel("spin", 50, 10).kernel("stage_in", 60, 5)
    path, kinds = (
        trace.write(tmp_path / "run.json"),
        {"^my_": "collective", "nccl": "kernel", "spin": "other", "_in$": "copy"},
    )
    survey = pw.survey(path, kinds=kinds)
    for times in (pw.breakdown(pw.load(path, kinds=kinds)), survey.breakdown, pw.breakdown(survey.load(0))):
        parts = times[["compute_ns", "exposed_communication_ns", "exposed_copy_ns", "idle_ns"]]
        assert parts.to_numpy().tolist() == [[20_000, 30_000, 5_000, 10_000]]
    profile = pw.load(path, kinds=kinds)
    assert eval(profile.code).events["kind"].tolist() == profile.events["kind"].tolist()


def test_a_mistake_in_kinds_is_told():
    trace = Trace().kernel("k", 0, 5)
    with pytest.raises(pw.ProfileError, match="Choose from: kernel, collective, copy, other"):
        trace.load(kinds={"k": "comms"})
    with pytest.raises(pw.ProfileError, match="no regular expression"):
        trace.load(kinds={"(": "copy"})
    with pytest.warns(pw.ProfileWarning, match="no device event matches 'typo'"):
        trace.load(kinds={"typo": "copy"})


@pytest.mark.parametrize(
    ("name", "families"),
    [
        (
            "kineto/timesformer",
            {"aten::addmm": "matmul", "aten::_softmax": "normalization", "aten::gelu": "elementwise"},
        ),
        ("kineto/alexnet", {"aten::cudnn_convolution": "convolution", "aten::max_pool2d_with_indices": "reduction"}),
        ("kineto/vllm-graph", {"kernel_unified_attention_3d": "attention", "_topk_forward": "routing"}),
        ("ascend/pipeline", {"FlashAttentionScore": "attention", "ApplyAdamWV2": "optimizer", "Cast": "layout"}),
    ],
)
def test_families(name, families):
    kernels = of_kind(real(name), "kernel")
    time = kernels.groupby(["op_type", "family"], observed=True)["duration_ns"].sum()
    assert {op_type: time[op_type].idxmax() for op_type in families} == families
    assert kernels["duration_ns"][kernels["family"] == "other"].sum() < 0.05 * kernels["duration_ns"].sum()
