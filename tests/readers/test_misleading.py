"""Small valid files that once gave a wrong answer. The right values are those of their README."""

import pytest
from support import data, load_quietly, of_kind

import profwidgets as pw

US, MS = 10**3, 10**6


def load(name, **options):
    return pw.load(data("misleading") / name, **options)


def doubted(name):
    return load_quietly(data("misleading") / name)


def means(profile, *columns):
    return pw.breakdown(profile)[list(columns)].mean().tolist()


@pytest.mark.parametrize("name", ["expert-kernels", "group-sometimes-missing"])
@pytest.mark.parametrize("read", [lambda path: pw.stragglers(pw.load(path)), lambda path: pw.survey(path).stragglers])
def test_rank_2_causes_all_the_waiting(name, read):
    table = read(data("misleading") / name)
    assert table[table["is_straggler"]][["rank", "caused_wait_ns"]].to_numpy().tolist() == [[2, 15 * MS]]
    assert "late start" not in table["cause"][0]


def test_an_exchange_between_experts_is_communication():
    healthy = load("expert-kernels", ranks=[0, 1, 3])
    assert means(healthy, "compute_ns", "exposed_communication_ns") == [2 * MS, 1200 * US]
    assert set(of_kind(healthy, "collective")["op_type"]) == {"all_to_all"}


def test_names_tell_communication():
    work = load("communication-names.json").events.query("side == 'device'")
    assert work["kind"].tolist() == ["collective"] * 11 + ["kernel"]
    types = "all_to_all all_to_all all_reduce all_reduce all_reduce all_to_all mscclKernel_Sum_half_Simple_false"
    assert work["op_type"].tolist()[:11] == [*types.split(), "all_reduce", "all_reduce", "all_gather", "all_reduce"]


def test_arguments_tell_communication():
    assert means(load("collective-arguments.json"), "communication_ns", "compute_ns") == [900 * US, 0]


@pytest.mark.parametrize("name", "aicpu/csv aicpu/db aicpu/json aiv/csv aiv/db aiv/text aicpu-twin".split())
def test_the_kernel_that_carries_out_a_collective_is_neither_compute_nor_a_second_one(name):
    profile = load(f"ascend-{name}")
    assert means(profile, "compute_ns", "exposed_communication_ns") == [100 * US, 900 * US]
    assert of_kind(profile, "collective")["op_type"].tolist() == ["all_reduce"]


@pytest.mark.parametrize(("name", "speeds"), [("ascend-all-to-all", [16, 14]), ("gather", [800, 700])])
def test_bandwidth_counts_the_whole_buffer(name, speeds):
    assert pw.bandwidth(load(name))[["algorithm_gb_per_s", "bus_gb_per_s"]].to_numpy().tolist() == [speeds]


@pytest.mark.parametrize(("name", "size"), [("group-ranks-as-text", 8), ("group-ranks-cut", 64)])
def test_a_groups_size(name, size):
    assert set(pw.collectives(load(name))["group_size"]) == {size}


def test_a_task_of_any_computing_type_is_a_kernel():
    assert len(of_kind(load("ascend-task-types"), "kernel")) == 6


@pytest.mark.parametrize("run", ["before", "after"])
def test_copies_that_are_filed_as_kernels(run):
    profile = load(f"rocm-copy-kernels/{run}.json")
    assert means(profile, "compute_ns", "exposed_copy_ns") == [MS, MS]
    assert "memset" in set(of_kind(profile, "copy")["op_type"])


def test_todays_keys_for_an_ascend_copy():
    assert of_kind(load("ascend-copy"), "copy")[["bytes", "op_type"]].to_numpy().tolist() == [[4096, "host_to_device"]]


def test_other_units_of_the_device_are_no_host_threads():
    profile = load("ascend-device-lanes")
    assert (set(profile.events["side"]), means(profile, "compute_ns")) == ({"device"}, [100 * US])


def test_one_argument_does_not_make_a_trace_ascends():
    assert means(load("task-type-argument.json"), "compute_ns") == [100 * US]


def test_async_spans_are_not_dropped_in_silence():
    [problem] = doubted("async-spans.json").problems
    assert ("async" in problem.what, "request" in problem.where) == (True, True)


@pytest.mark.parametrize("export", ["default", "use_python_export"])
def test_memory_samples_are_no_spans(export):
    profile = load(f"python-export/{export}.json")
    # The second recording frees two more blocks, so it has 14 samples and the first has 12.
    written = data(f"misleading/python-export/{export}.json").read_text("utf-8").count('"[memory]"')
    assert (len(profile.tables["memory"]), "[memory]" in set(profile.events["name"])) == (written, False)


def test_a_streams_wait_is_on_that_stream():
    profile = load("stream-sync.json")
    assert set(profile.events.query("side == 'device'")["lane"]) == {"stream 7", "stream 8"}
    assert means(pw.what_if(profile, pw.Scale(0.5, name="awaited")), "step_ns") == [1550 * US]


def test_two_gpus_are_two_ranks():
    profile = load("two-gpus.json")
    times = pw.breakdown(profile).groupby("rank")[["compute_ns", "exposed_communication_ns"]].mean()
    assert times.to_numpy().tolist() == [[2 * MS, 0], [500 * US, 1500 * US]]
    assert profile.events.query("name == 'aten::mm'").groupby("rank").size().tolist() == [6, 6]


@pytest.mark.parametrize("form", ["csv", "db", "json"])
def test_two_npus_are_two_ranks(form):
    times = pw.breakdown(load(f"ascend-two-devices/{form}"))
    assert times[["rank", "compute_ns"]].to_numpy().tolist() == [[0, 100 * US], [1, 100 * US]]


@pytest.mark.parametrize("ranks", [None, [0, 1]])
def test_a_servers_front_end_is_named_as_left_out(ranks):
    profile = load_quietly(data("misleading/server-front-end"), ranks=ranks)
    [problem] = profile.problems
    assert (profile.ranks, "async_llm" in problem.file, "left out" in problem.what) == ([0, 1], True, True)
    assert pw.stragglers(profile).query("is_straggler")["rank"].tolist() == [1]


def test_slices_with_stamps_of_their_own_are_one_export():
    assert of_kind(load("ascend-slices"), "kernel")["name"].tolist() == ["k0", "k1", "k2"]


@pytest.mark.parametrize(
    ("name", "told", "left_out"),
    [
        ("lost-device-records", "a launch has no kernel", "steps 3–5"),
        ("overlong-duration", "'gemm_a' in step 1", "step 1"),
        ("stub-last-step", "stub", "step 6"),
    ],
)
def test_steps_that_cannot_be_trusted_stay_out_of_means(name, told, left_out):
    after = doubted(f"{name}/after.json")
    [problem] = after.problems
    diff = pw.compare(load(f"{name}/before.json"), after)
    assert told in str(problem)
    assert diff.overview["candidate_ns"][:2].tolist() == [2100 * US, 2 * MS]
    assert diff.step_delta_ns == 0
    assert f"leaves out {left_out} of the candidate" in diff.summary
    assert f"2.10 ms on average. This leaves out {left_out}" in after._repr_html_()
    with pytest.warns(pw.ProfileWarning, match=f"{left_out} cannot be trusted"):
        assert pw.breakdown(after)["step_ns"][:6].tolist() == [2100 * US] * 6


def test_a_recomputed_module_is_counted_once():
    modules = pw.compare(load("recomputation/before.json"), load("recomputation/after.json")).modules
    assert modules[["module", "base_total_ns", "candidate_total_ns"]].to_numpy().tolist() == [["Block", 3 * MS, 4 * MS]]
