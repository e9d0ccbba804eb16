import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import PurePosixPath, PureWindowsPath

import pytest
from support import data, load_quietly, of_kind, real

import profwidgets as pw
from profwidgets.readers.sqlite import file_uri

OUTPUT = "ASCEND_PROFILER_OUTPUT"
TEXT, DB = "ascend/text-level2/rank0_ascend_pt", "ascend/db-level2/rank0_ascend_pt"


def copy_of(name, target):
    shutil.copytree(data(name), target, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for folder in [target, *target.glob("**/")]:
        folder.chmod(0o755)
    return target


@pytest.mark.parametrize("name", [TEXT, DB, "ascend/text-level0", "ascend/db-level0"])
def test_work_is_linked_to_its_operator_and_tasks_to_their_collective(name):
    events = real(name).events
    work, tasks = events[events["kind"].isin(["kernel", "collective"])], events[events["kind"] == "comm_task"]
    assert events["kind"][work["launcher"]].tolist() == ["operator"] * 191
    assert events["kind"][tasks["parent"]].tolist() == ["collective"] * 296
    assert (tasks["op_type"] == "Notify_Wait").sum() == 112
    assert (events["kind"] == "copy").sum() == 24
    assert of_kind(real(name), "collective")["bytes"].iloc[0] == 16_388_000
    assert "32,3,224,224;64,3,11,11" in events["shapes"][events["name"] == "aten::conv2d"].iloc[0]


@pytest.mark.parametrize("name", ["ascend/text-level0", "ascend/db-level0", f"{TEXT}/{OUTPUT}/trace_view.json"])
def test_types_are_derived_where_none_is_recorded(name):
    rows = csv.DictReader((data(TEXT) / OUTPUT / "kernel_details.csv").read_text().splitlines())
    recorded = sorted(row["Type"] for row in rows if row["Accelerator Core"] != "HCCL")
    assert sorted(of_kind(real(name), "kernel")["op_type"]) == recorded


def test_a_lone_kernel_table_has_its_folders_rank():
    profile = real(f"ascend/text-level2/rank1_ascend_pt/{OUTPUT}/kernel_details.csv")
    assert (profile.ranks, profile.steps) == ([1], [50])
    assert pw.breakdown(profile)[["compute_ns", "span_ns"]].values.tolist() == [[8_902_276, 128_755_773]]


def test_a_row_with_a_lost_cell_is_reported():
    [problem] = real("ascend/op-summary").problems
    assert (problem.count, problem.where) == (1, "line 17")
    assert "MemSet" in real("ascend/op-summary").events["op_type"].tolist()


def test_the_2023_layout():
    profile = real("ascend/mindspore-2023")
    assert of_kind(profile, "kernel").groupby(["rank", "step"]).size().to_dict() == {
        (rank, step): 139 for rank in (0, 1) for step in (1, 2, 3)
    }
    assert (len(of_kind(profile, "collective")), len(of_kind(profile, "copy"))) == (6, 0)
    assert "MatMul" in profile.events["op_type"].tolist()


def test_an_msprof_database_with_marks():
    profile = real("ascend/msprof-db")
    assert (len(of_kind(profile, "kernel")), len(of_kind(profile, "annotation"))) == (11, 13)


def test_operating_system_calls_are_runtime_calls(tmp_path):
    path = shutil.copyfile(data("ascend/msprof-db/msprof_0.db"), tmp_path / "msprof_0.db")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("INSERT INTO STRING_IDS VALUES (99999, 'futex')")
        database.execute("CREATE TABLE OSRT_API AS SELECT 99999 name, 77 globalTid, 100 startNs, 350 endNs")
    call = pw.load(path).events.iloc[0]
    assert call[["name", "kind", "lane", "duration_ns"]].tolist() == ["futex", "runtime", "thread 77", 250]


def test_text_and_db_together_load_once_and_stand_in_for_each_other(tmp_path):
    folder = copy_of(DB, copy_of(TEXT, tmp_path / "both_ascend_pt"))
    assert of_kind(pw.load(folder), "kernel")["duration_ns"].sum() == 8_900_456
    (folder / OUTPUT / "ascend_pytorch_profiler_0.db").write_bytes(b"SQLite format 3\0 cut short")
    profile = load_quietly(folder)
    assert (of_kind(profile, "kernel")["duration_ns"].sum(), len(profile.problems)) == (8_868_215, 1)


def write_msprof(folder, device, rank, stamp, slices):
    """Lay the real timeline and table out as an msprof export, with the newer column names."""
    output = folder / "mindstudio_profiler_output"
    output.mkdir(parents=True, exist_ok=True)
    (folder / f"device_{device}").mkdir(exist_ok=True)
    (folder / f"device_{device}/info.json.{device}").write_text(json.dumps({"rank_id": rank, "hostUid": "1"}))
    events = json.loads((data(TEXT) / OUTPUT / "trace_view.json").read_text())
    events = [event for event in events if event["pid"] != events[0]["pid"]]
    header, *rows = (data(TEXT) / OUTPUT / "kernel_details.csv").read_text().splitlines()
    for old, new in {
        ",Name,Type": ",Op Name,OP Type",
        "Accelerator Core": "Task Type",
        "Start": "Task Start",
        "Dim": "Num",
    }.items():
        header = header.replace(old, new)
    for k in range(slices):
        (output / f"msprof_slice_{k}_{stamp}.json").write_text(json.dumps(events[k::slices]))
        (output / f"op_summary_slice_{k}_{stamp}.csv").write_text("\n".join([header, *rows[k::slices]]))


def test_msprof_folders_join_the_slices_of_their_newest_export(tmp_path):
    for device in (4, 6):
        write_msprof(tmp_path / f"PROF_{9 - device}_x", device, -1, "20250101000000", 1)
        write_msprof(tmp_path / f"PROF_{9 - device}_x", device, -1, "20250102000000", 2)
    profile = pw.load(tmp_path)
    assert of_kind(profile, "kernel").groupby("rank")["duration_ns"].sum().to_dict() == {0: 8_868_215, 1: 8_868_215}
    assert (of_kind(profile, "kernel")["launcher"] >= 0).all()


def test_a_mindspore_folder_with_groups(tmp_path):
    folder = copy_of("awkward/ascend-clean/rank0_ascend_pt", tmp_path / "node_ascend_ms")
    groups = {"group_name_3": {"group_name": "tp", "group_rank": 0, "global_ranks": [0, 1]}}
    (folder / "profiler_metadata.json").write_text(
        json.dumps({"distributed_args": {"world_size": 8}, "parallel_group_info": groups})
    )
    trace = folder / OUTPUT / "trace_view.json"
    trace.write_text(trace.read_text().replace("Group 0", "Group group_name_3").replace('"HCCL"', '"Communication"'))
    profile = pw.load(folder)
    assert of_kind(profile, "collective")["group"].tolist() == ["group_name_3"]
    assert (profile.setups[0].world_size, profile.setups[0].groups["group_name_3"].role) == (8, "tp")


def resaved(rows, *, delimiter=",", number=str, prefix="", ending="\n"):
    lines = []
    for row in rows:
        cells = [number(cell.strip()) if cell.strip().replace(".", "", 1).isdigit() else cell for cell in row]
        lines.append(delimiter.join('"' + cell.replace('"', '""') + '"' for cell in cells))
    return (prefix + ending.join(lines) + ending).encode()


def grouped(cell):
    whole, point, fraction = cell.partition(".")
    return f"{int(whole):,}{point}{fraction}"


RESAVES = {
    "windows": {"prefix": "\ufeff", "ending": "\r\n"},
    "old mac": {"ending": "\r"},
    "tabs under a title": {"delimiter": "\t", "prefix": "My run\n\n"},
    "decimal commas": {"delimiter": ";", "number": lambda cell: cell.replace(".", ",")},
    "quoted decimal commas": {"number": lambda cell: cell.replace(".", ",")},
    "decimal commas beside start times kept as text": {
        "delimiter": ";",
        "number": lambda cell: cell if len(cell) > 15 else cell.replace(".", ","),
    },
    "thousands": {"number": grouped},
    "german thousands": {"delimiter": ";", "number": lambda cell: grouped(cell).translate(str.maketrans(",.", ".,"))},
}


@pytest.mark.parametrize("form", RESAVES)
def test_a_resaved_table_gives_the_same_result(form, tmp_path):
    rows = list(csv.reader((data(TEXT) / OUTPUT / "kernel_details.csv").read_text().splitlines()))
    (tmp_path / "k.csv").write_bytes(resaved([*rows[:9], [], [""] * 46, rows[0], *rows[9:]], **RESAVES[form]))
    found = pw.breakdown(pw.load(tmp_path / "k.csv"))
    assert found[["step", "compute_ns", "span_ns"]].values.tolist() == [[50, 8_868_215, 129_862_874]]


def test_fifteen_digits_are_too_few_for_a_start_time(tmp_path):
    rows = list(csv.reader((data(TEXT) / OUTPUT / "kernel_details.csv").read_text().splitlines()))
    (tmp_path / "k.csv").write_bytes(resaved(rows, number=lambda cell: f"{float(f'{float(cell):.15g}'):.4f}"))
    profile = load_quietly(tmp_path / "k.csv")
    assert of_kind(profile, "kernel")["duration_ns"].sum() == 8_868_215
    with pytest.raises(pw.ProfileError, match="rounded"):
        pw.breakdown(profile)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(encoding, tmp_path):
    text = "Größe\n" + (data(TEXT) / OUTPUT / "kernel_details.csv").read_text()
    (tmp_path / "k.csv").write_text(text, encoding=encoding)
    with pytest.raises(pw.ProfileError, match=r"encoding.*UTF-8"):
        pw.load(tmp_path / "k.csv")


def table_of(folder, delimiter, *durations):
    rows = [["Name", "Start Time(us)", "Duration(us)"], *(["Add", "1712345678000210.137", cell] for cell in durations)]
    (folder / "k.csv").write_bytes(resaved(rows, delimiter=delimiter))
    return folder / "k.csv"


@pytest.mark.parametrize(
    ("delimiter", "durations", "expected"),
    [
        (";", ["38,421", "5,907"], [38_421, 5907]),
        (";", ["38,421", "1 208,614"], [38_421, 1_208_614]),
        (";", ["1.234", "6,24"], [1_234_000, 6240]),
        (",", ["1,234", "1,208.614", "6.240"], [1_234_000, 1_208_614, 6240]),
    ],
)
def test_a_comma_means_what_the_other_cells_prove(delimiter, durations, expected, tmp_path):
    found = pw.load(table_of(tmp_path, delimiter, *durations)).events["duration_ns"]
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize(("delimiter", "durations"), [(",", ["38,421"]), (";", ["1.234", "6,24", "6.24"])])
def test_a_number_that_can_be_read_in_two_ways_is_refused(delimiter, durations, tmp_path):
    with pytest.raises(pw.ProfileError, match=r"line 2.*decimals or thousands"):
        pw.load(table_of(tmp_path, delimiter, *durations))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("Name,Start Time(us),Duration(us)\n", "no timed events"), ("Name,Accelerator Core,Duration(us)\n", "Start Time")],
)
def test_a_table_without_rows_or_times_says_so(text, cause, tmp_path):
    (tmp_path / "k.csv").write_text(text)
    with pytest.raises(pw.ProfileError, match=cause):
        pw.load(tmp_path / "k.csv")


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"\\server\share\a b.db"), "file:////server/share/a%20b.db"),
        (PureWindowsPath(r"C:\runs\a#1.db"), "file:///C:/runs/a%231.db"),
        (PurePosixPath("/runs/a?.db"), "file:///runs/a%3F.db"),
    ],
)
def test_a_databases_uri_names_no_host(path, uri):
    assert file_uri(path) == uri


SERVERS = {
    "vllm": ("execute_context_2(300)_generation_0(0)", "execute_context_0(0)_generation_2(2)"),
    "sglang": ("step[EXTEND bs=2 toks=300]", "step[DECODE bs=2]"),
}


def halves(name):
    """Return the start and end of a real step's two halves on the host, which part between two operators."""
    events = real(name).events
    mark = events[events["op_type"] == "ProfilerStep"].iloc[0]
    middle = int(events["start_ns"][events["name"].str.startswith("autograd::engine")].min()) - 1000
    return [(int(mark["start_ns"]) + 1, middle - 1), (middle, int(mark["start_ns"] + mark["duration_ns"]) - 1)]


def with_ranges_as_text(folder, names):
    path = copy_of(TEXT, folder) / OUTPUT / "trace_view.json"
    events = json.loads(path.read_text())
    mark = next(event for event in events if event["name"] == "ProfilerStep#50")
    for name, (start, end) in zip(names, halves(TEXT), strict=True):
        events.append(mark | {"name": name, "ts": f"{start // 1000}.{start % 1000:03}", "dur": (end - start) / 1000})
    path.write_text(json.dumps(events))
    return folder


def with_ranges_in_the_database(folder, names):
    (path,) = (copy_of(DB, folder) / OUTPUT).glob("ascend_pytorch_profiler*.db")
    with closing(sqlite3.connect(path)) as database, database:
        (thread,) = database.execute("SELECT globalTid FROM PYTORCH_API WHERE type = 50001 ORDER BY startNs").fetchone()
        for number, (name, span) in enumerate(zip(names, halves(DB), strict=True), start=10**9):
            database.execute("INSERT INTO STRING_IDS VALUES (?, ?)", (number, name))
            columns = "startNs, endNs, globalTid, name, sequenceNumber, type"
            database.execute(
                f"INSERT INTO PYTORCH_API ({columns}) VALUES (?, ?, ?, ?, -1, 50001)", (*span, thread, number)
            )
    return folder


@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.parametrize("write", [with_ranges_as_text, with_ranges_in_the_database])
def test_a_servers_ranges_are_the_steps(write, server, tmp_path):
    """The ranges are synthetic, put into a real recording as the profiler writes any other."""
    profile = pw.load(write(tmp_path, SERVERS[server]))
    assert pw.breakdown(profile)[["phase", "tokens"]].to_numpy().tolist() == [["prefill", 300], ["decode", 2]]
    kernels = of_kind(profile, "kernel")
    assert (len(kernels), set(kernels["step"])) == (187, {0, 1})
