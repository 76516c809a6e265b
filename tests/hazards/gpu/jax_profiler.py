"""jax.profiler traces a few steps twice, starting `before` or `after` the first use of the GPU."""

# mypy: disable-error-code="import-not-found"
import gzip
import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import jax
import numpy as np
from expect import expect_at_least, expect_exact

STEPS = 20
SKIP_STATUS = 77
step = jax.jit(jax.numpy.sin)
batches = 0


def run_batch() -> None:
    global batches
    batches += 1
    values = jax.device_put(np.ones(1 << 20, np.float32), jax.devices("gpu")[0])
    for _ in range(STEPS):
        values = step(values)
    print(f"result {np.asarray(values)[0]:.4f}")


def trace_batch() -> None:
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as directory:
        with jax.profiler.trace(directory):
            # It drops records that seem to lie outside its window.
            time.sleep(0.05)
            run_batch()
            time.sleep(0.05)
        events = json.loads(gzip.decompress(next(Path(directory).rglob("*.trace.json.gz")).read_bytes()))["traceEvents"]
    most_us = (time.monotonic() - began) * 1e6
    gpus = {event["pid"] for event in events if event.get("name") == "process_name" and "GPU" in event["args"]["name"]}
    kernels = [event for event in events if event.get("ph") == "X" and event["pid"] in gpus and "sine" in event["name"]]
    for name, count in sorted(Counter(kernel["name"] for kernel in kernels).items()):
        print(count, name)
    if not kernels:
        print("jax.profiler saw no kernel", file=sys.stderr)
        sys.exit(SKIP_STATUS)
    durations = [kernel["dur"] for kernel in kernels]
    if len(durations) < STEPS or not all(0 < duration < most_us for duration in durations):
        sys.exit(f"jax.profiler should have seen {STEPS} kernels of a few us, but saw {durations}")


if sys.argv[1] == "after":
    run_batch()
for _ in range(2):
    trace_batch()
    run_batch()

expect_exact("gpu_ops", batches * STEPS, "operation~sine")
expect_at_least("gpu_time", batches * STEPS, "operation~sine")
