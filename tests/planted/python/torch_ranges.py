"""The ranges of torch.cuda.nvtx, each around a known number of kernels."""

# mypy: disable-error-code="import-not-found"
import threading
import time

import torch
from expect import expect_at_least, expect_exact

STEPS = 100

counter = torch.zeros(256, device="cuda")
counter.add_(1)
epoch = torch.cuda.nvtx.range_start("epoch")
for step in range(STEPS):
    with torch.cuda.nvtx.range(f"step {step}"):
        torch.cuda.nvtx.range_push("load")
        time.sleep(0.005)
        torch.cuda.nvtx.range_pop()
        with torch.cuda.nvtx.range("update"):
            counter.add_(1).add_(1)
        counter.cpu()
ender = threading.Thread(target=torch.cuda.nvtx.range_end, args=(epoch,))
ender.start()
ender.join()
counter.cpu()

for name, count, operations in [("epoch", 1, 3), ("step #", STEPS, 3), ("load", STEPS, 0), ("update", STEPS, 2)]:
    expect_exact("range_count", count, f"name={name}")
    expect_exact("range_gpu_ops", operations * STEPS, f"name={name}")
expect_at_least("range_wall_time", STEPS * 5_000_000, "name=load")
expect_at_least("range_gpu_idle_cause", STEPS * 1_000_000, "name=load")
