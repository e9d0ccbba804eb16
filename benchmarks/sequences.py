"""Print the seconds that `match_sequences` takes on synthetic names with 1% edits, and whether it proved its result."""

import json
import sys
import time

import numpy as np

from profwidgets import match_sequences

pattern, size = sys.argv[1], int(sys.argv[2])
random = np.random.default_rng(0)
names = np.array([f"aten::op{number}" for number in range(300)], dtype=object)
codes = np.resize(random.integers(40, size=120), size) if pattern == "layers" else random.integers(300, size=size)
removed, replaced, inserted = np.split(random.choice(size, size // 300 * 3, replace=False), 3)
edited = codes.copy()
edited[replaced] = random.integers(300, size=len(replaced))
edited[removed] = -1
edited = np.insert(edited, inserted, random.integers(300, size=len(inserted)))
base, candidate = names[codes].tolist(), names[edited[edited >= 0]].tolist()
del codes, edited

start = time.perf_counter()
pairs = match_sequences(base, candidate)
print(json.dumps([time.perf_counter() - start, pairs.attrs["optimal"]]))
