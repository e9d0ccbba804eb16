"""Synthetic Nsight Systems exports. Times are in nanoseconds."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from itertools import count

CUPTI = "CUPTI_ACTIVITY_KIND_"
EPOCH = 1_700_000_000 * 10**9


def global_id(process, thread=0):
    return 1 << 48 | process << 24 | thread


class Export:
    def __init__(self, host="node1", epoch=EPOCH):
        self.rows, self._strings, self._ids = defaultdict(list), {}, defaultdict(lambda: count(1))
        self.add("TARGET_INFO_SESSION_START_TIME", utcEpochNs=epoch)
        self.add("TARGET_INFO_SYSTEM_ENV", name="Hostname", value=host)

    def add(self, table, **cells):
        self.rows[table].append(cells)
        return self

    def string(self, text):
        return self._strings.setdefault(text, len(self._strings))

    def call(self, name, start, end, *, process=10, thread=1, correlation=None):
        """Return its correlation id, which each process counts for itself."""
        correlation = correlation or next(self._ids[process])
        cells = {"globalTid": global_id(process, thread), "correlationId": correlation, "nameId": self.string(name)}
        self.add(CUPTI + "RUNTIME", start=start, end=end, **cells)
        return correlation

    def task(self, table, start, end, correlation, *, process=10, device=0, stream=7, **cells):
        ids = {"deviceId": device, "streamId": stream, "correlationId": correlation, "globalPid": global_id(process)}
        return self.add(CUPTI + table, start=start, end=end, **ids, **cells)

    def kernel(self, name, start, end, *, launched, process=10, **place):
        correlation = self.call("cudaLaunchKernel_v7000", launched, launched + 1, process=process)
        return self.task("KERNEL", start, end, correlation, process=process, demangledName=self.string(name), **place)

    def range(self, text, start, end, *, process=10, thread=1, kind=59, registered=False):
        name = {"textId": self.string(text)} if registered else {"text": text}
        return self.add(
            "NVTX_EVENTS", start=start, end=end, eventType=kind, globalTid=global_id(process, thread), **name
        )

    def write(self, path):
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT)")
            connection.executemany("INSERT INTO StringIds (value, id) VALUES (?, ?)", self._strings.items())
            for table, rows in self.rows.items():
                columns = list(dict.fromkeys(column for row in rows for column in row))
                connection.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
                cells = ([row.get(column) for column in columns] for row in rows)
                connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", cells)
        return path


def as_export(trace):
    """Return what Nsight Systems would have recorded of a Kineto trace's job under `emit_nvtx(record_shapes=True)`."""
    export, spans = Export(), [event for event in trace["traceEvents"] if event["ph"] == "X"]
    for number, event in enumerate(spans, 1):
        start, name, args = round(event["ts"] * 1000), event["name"], event.get("args", {})
        times = (start, start + round(event["dur"] * 1000))
        if event["cat"] in ("cpu_op", "user_annotation"):
            if "Sequence number" in args and not name.startswith("autograd::engine"):
                name += f", seq = {args['Sequence number']}"
            name += f", op_id = {number}" + (f", sizes = {args['Input Dims']}" if args.get("Input Dims") else "")
            export.range(name, *times, thread=event["tid"])
        elif event["cat"] in ("cuda_runtime", "cuda_driver"):
            export.call(f"{name}_v7000", *times, thread=event["tid"], correlation=args["correlation"])
        elif event["cat"] == "kernel":
            name = export.string(name.replace("(anonymous namespace)", "<unnamed>"))
            export.task("KERNEL", *times, args["correlation"], stream=event["tid"], demangledName=name)
        elif event["cat"] in ("gpu_memcpy", "gpu_memset"):
            export.task(event["cat"].removeprefix("gpu_").upper(), *times, args["correlation"], stream=event["tid"])
    return export
