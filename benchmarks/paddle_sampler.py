"""Loads a tree file in Paddle and times its sampler. Paddle 2.6.2 needs a Python of its own.

Usage: python paddle_sampler.py FOLDER, which holds tree.pb and request.json. It prints JSON.
"""

import json
import sys
import time
from pathlib import Path

from paddle.distributed.fleet.dataset import TreeIndex

folder = Path(sys.argv[1])
request = json.loads((folder / "request.json").read_text())
tree = TreeIndex("tree", str(folder / "tree.pb"))
tree.init_layerwise_sampler(request["negatives"], 1, 1)
start = time.perf_counter()
rows = tree.layerwise_sample(request["histories"], request["targets"], request["with_hierarchy"])
seconds = time.perf_counter() - start
answer = {
    "seconds": seconds,
    "rows": len(rows),
    "sizes": [tree.height(), tree.total_node_nums(), tree.emb_size()],
    "paths": [tree.get_travel_codes(item) for item in request["targets"][:100]],
    "positives": [row for row in rows[:2000] if row[-1]],
}
print(json.dumps(answer))
