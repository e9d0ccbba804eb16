"""One survey in a process of its own, which stands for the notebook: `surveyor.py worker|local|dask FOLDER`.

Memory is read from /proc, so it needs Linux.
"""

import json
import pickle
import re
import sys
import time
from concurrent.futures import Future
from pathlib import Path

from profwidgets import RankMap, sample_path, survey


class TimedWorker:
    """An executor that does each task at once, and counts the CPU time of that and of packing its result."""

    seconds = 0.0

    def submit(self, function, *arguments):
        start = time.process_time()
        packed = pickle.dumps(function(*arguments))
        self.seconds += time.process_time() - start
        future = Future()
        future.set_result(pickle.loads(packed))
        return future


def worker(folder):
    survey(sample_path("slow-rank"), executor=TimedWorker())  # the first call of anything costs more
    executor = TimedWorker()
    ranks = survey(folder, executor=executor).ranks
    return executor.seconds / len(ranks)


def local(folder, executor=None):
    start = time.perf_counter()
    job = survey(folder, executor=executor)
    stragglers = job.stragglers.query("is_straggler")["rank"].tolist()
    RankMap(job).figure.to_json()
    peak_kib = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return time.perf_counter() - start, stragglers, peak_kib / 1024


def dask(folder):
    from distributed import Client, LocalCluster

    with (
        LocalCluster(threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        return local(folder, client)


if __name__ == "__main__":
    way = {way.__name__: way for way in (worker, local, dask)}[sys.argv[1]]
    print(json.dumps(way(sys.argv[2])))
