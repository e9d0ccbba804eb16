"""Whatever happens to a trace's bytes, the result has every undamaged event, or is a clear refusal."""

import gzip
import json
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import load_quietly

import profwidgets as pw
from profwidgets.readers import files
from profwidgets.readers.chrome import pieces

NESTED = [{"ph": "X", "cat": "cpu_op", "name": "decoy", "ts": 1, "dur": 1}] * 2
EVENTS = [
    json.dumps(
        {"ph": "X", "cat": "cpu_op", "name": f"op{n}" + '},{"ph":"X"}]'[: n % 14], "pid": 1, "tid": 1}
        | {"ts": 10 * n + 1, "dur": 5, "args": {"Input Dims": [[n, 2]], "list": [{"a": 1}, {"b": 2}][: n % 3]}}
    ).encode()
    for n in range(40)
]
HEADER = b'{"schemaVersion": 1, "traceEvents": ['
TRACE = HEADER + b",\n".join(EVENTS) + b'], "deviceProperties": [{"id": 0}, {"id": 1}]}'
block_sizes = st.sampled_from([90, 400, 1500, 1 << 20])


def read(content, block_bytes):
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(files, "BLOCK_BYTES", block_bytes):
        Path(folder, "trace.json").write_bytes(content)
        return load_quietly(Path(folder, "trace.json"))


def check(content, block_bytes, plain=None):
    undamaged = {json.loads(event)["name"] for event in EVENTS if event in (content if plain is None else plain)}
    try:
        profile = read(content, block_bytes)
    except pw.ProfileError:
        assert not undamaged or not (plain or content).startswith(HEADER)
        return None
    assert undamaged <= set(profile.events["name"])
    assert profile.problems or len(profile.events) == len(EVENTS)
    return profile


@given(st.integers(0, len(TRACE) - 1), block_sizes)
def test_cut_at_any_byte(size, block_bytes):
    profile = check(TRACE[:size], block_bytes)
    assert profile is None or profile.problems


@given(st.floats(0.01, 0.999), block_sizes)
def test_gzip_cut_at_any_byte(share, block_bytes):
    packed = gzip.compress(TRACE)
    cut = packed[: int(share * len(packed))]
    profile = check(cut, block_bytes, plain=zlib.decompressobj(31).decompress(cut))
    assert profile is None or profile.problems


@settings(max_examples=120)
@given(
    st.integers(0, len(TRACE) - 1),
    st.integers(0, 1),
    st.lists(st.sampled_from(b'{}[]",:\\ \0\xff-e9'), max_size=3),
    block_sizes,
)
def test_corrupt_at_any_byte(place, removed, inserted, block_bytes):
    check(TRACE[:place] + bytes(inserted) + TRACE[place + removed :], block_bytes)


@pytest.mark.parametrize("block_bytes", [7, 150, 1 << 20])
def test_objects_within_an_event_are_no_events(block_bytes):
    events = [
        {"ph": "X", "cat": "cpu_op", "name": f"op{n}", "ts": n, "dur": 1, "args": {"calls": NESTED}} for n in range(30)
    ]
    profile = read(json.dumps(events).encode(), block_bytes)
    assert (profile.events["name"].tolist(), profile.problems) == ([event["name"] for event in events], [])


def test_an_event_whose_phase_is_damaged_is_counted():
    assert read(TRACE.replace(b'"ph": "X"', b'"ph": "X{"', 1), 400).problems[0].count == 1


@pytest.mark.parametrize("block_bytes", [400, 1 << 20])
@pytest.mark.parametrize("largest_event", [1500, 1 << 20])
def test_a_bracket_left_open_swallows_no_event(block_bytes, largest_event, monkeypatch):
    monkeypatch.setattr(pieces, "MAX_EVENT_BYTES", largest_event)
    profile = check(TRACE.replace(b'{"b": 2}]}}', b'{"b": 2}', 1), block_bytes)
    assert (len(profile.events), profile.problems[0].count) == (len(EVENTS) - 1, 1)


def test_gzip_members_are_joined_and_corruption_is_refused():
    assert len(read(gzip.compress(TRACE[:999]) + gzip.compress(TRACE[999:]) + bytes(9), 150).events) == len(EVENTS)
    packed = bytearray(gzip.compress(TRACE))
    packed[-6] ^= 1
    with pytest.raises(pw.ProfileError, match="corrupt gzip"):
        read(bytes(packed), 150)


CAPPED_LOAD = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20, 1500 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
import profwidgets as pw
try:
    pw.load(sys.argv[1])
except pw.ProfileError as error:
    print(error)
"""
PADDED_EVENT = b'{"ph": "M", "name": "m", "args": {"pad": "' + b"x" * (1 << 20) + b'"}},'
PAST_THE_LIMITS = {
    "nesting depth": lambda: HEADER + b'{"ph": "X", "args": {"a": ' + b"[" * 500_000,
    "too deeply": lambda: HEADER + (b'{"a":' * 400 + b"!") * 2000,
    "size of one event": lambda: gzip.compress(HEADER + b'{"name": "') + gzip.compress(b"x" * (1 << 20)) * 4000,
    "compressed input": lambda: gzip.compress(HEADER) + gzip.compress(PADDED_EVENT) * 4000,
}


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize("cause", PAST_THE_LIMITS)
@pytest.mark.newest_only("it is refused before any table is made")
def test_input_past_a_limit_is_refused_under_a_cap(cause, tmp_path):
    (tmp_path / "t.json").write_bytes(PAST_THE_LIMITS[cause]())
    run = subprocess.run(
        [sys.executable, "-c", CAPPED_LOAD, tmp_path / "t.json"], capture_output=True, text=True, check=True
    )
    assert cause in run.stdout
