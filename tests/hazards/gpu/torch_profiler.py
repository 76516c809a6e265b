"""torch.profiler traces a few steps twice, starting `before` or `after` the first use of CUDA."""

# mypy: disable-error-code="import-not-found"
import sys
import time
from collections import Counter

import torch
from expect import expect_at_least, expect_exact
from torch.profiler import ProfilerActivity, profile

STEPS = 20
CYCLES = 400_000
LEAST_US = 100
"""Those cycles take longer than this at any clock rate."""
batches = 0


def run_batch() -> None:
    global batches
    batches += 1
    values = torch.ones(1024, device="cuda")
    for _ in range(STEPS):
        torch.cuda._sleep(CYCLES)
        values.mul_(2)
    print("result", values.cpu()[0].item())


def trace_batch() -> None:
    began = time.monotonic()
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
        # It drops records that seem to lie outside its window.
        time.sleep(0.05)
        run_batch()
        time.sleep(0.05)
    most_us = (time.monotonic() - began) * 1e6
    events = [event for event in profiler.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    for name, count in sorted(Counter(event.name for event in events if "kernel" in event.name).items()):
        print(count, name[:100])
    spins = [event.time_range.elapsed_us() for event in events if "spin_kernel" in event.name]
    if len(spins) != STEPS or not all(LEAST_US < spin < most_us for spin in spins):
        sys.exit(f"torch.profiler should have seen {STEPS} kernels of about 200 us, but saw {spins}")


if sys.argv[1] == "after":
    run_batch()
for _ in range(2):
    trace_batch()
    run_batch()

expect_exact("gpu_ops", batches * STEPS, "operation~spin_kernel")
expect_at_least("gpu_time", batches * STEPS * LEAST_US * 1000 // 2, "operation~spin_kernel")
expect_exact("d_to_h_bytes", batches * 4096)
