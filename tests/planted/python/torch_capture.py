"""Windows opened by torch.cuda.profiler, or by the range `window`. With `graph`, a graph is built before the first."""

# mypy: disable-error-code="import-not-found"
import sys
import time

import torch
from expect import expect_at_least, expect_exact

WINDOWS = 3
LAUNCHES = 40

counter = torch.zeros(256, device="cuda")
counter.add_(1)
graph = torch.cuda.CUDAGraph() if "graph" in sys.argv else None
if graph is not None:
    with torch.cuda.graph(graph):
        counter.add_(1)


def work() -> None:
    counter.cpu()
    if graph is not None:
        graph.replay()
    for _ in range(LAUNCHES):
        counter.add_(1)


for _ in range(WINDOWS):
    work()
    with torch.cuda.nvtx.range("window") if "range" in sys.argv else torch.cuda.profiler.profile():
        work()
    torch.cuda.synchronize()
    time.sleep(0.2)
work()

replays = int(graph is not None)
assert counter[0].item() == 1 + (2 * WINDOWS + 1) * (LAUNCHES + replays)
# A replay may also set the random generator's state.
(expect_at_least if replays else expect_exact)("gpu_ops", WINDOWS * (LAUNCHES + 1))
expect_exact("gpu_ops", WINDOWS * replays, "operation=graph")
expect_at_least("gpu_time", replays, "operation=graph")
expect_exact("d_to_h_bytes", WINDOWS * counter.nbytes)
expect_at_least("paused_ns", (WINDOWS - 1) * 190_000_000, "device=0")
