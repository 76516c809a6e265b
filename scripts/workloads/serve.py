"""A Python workload's side of the exchange that scripts/hardware/resident.py describes."""

import contextlib
import ctypes
import functools
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping

Step = Callable[[int], None]
"""Given the number of operations."""


@contextlib.contextmanager
def captured() -> Iterator[None]:
    """Does nothing without whyidle."""
    process = ctypes.CDLL(None)
    getattr(process, "whyidle_start", nothing)()
    try:
        yield
    finally:
        getattr(process, "whyidle_stop", nothing)()


def nothing() -> None:
    pass


def serve(
    loops: Mapping[str, Callable[[], Step]],
    wake: Callable[[], object] = nothing,
    finish: Callable[[], object] = nothing,
) -> None:
    """Each loop is set up on first use. `wake` gives the device some work, and `finish` waits for the device."""
    step_of = functools.cache(lambda name: loops[name]())

    def answer(name: str, operations: str, window_ns: str = "0") -> str:
        step, count, steps = step_of(name), int(operations), 0
        # The GPU has been serving other processes since the last step.
        wake()
        finish()
        with captured() if int(window_ns) else contextlib.nullcontext():
            start = time.perf_counter_ns()
            end = start + int(window_ns)
            while not steps or time.perf_counter_ns() < end:
                step(count)
                steps += 1
            finish()
            return f"{time.perf_counter_ns() - start} {steps}"

    with open(sys.argv[1]) as requests, open(sys.argv[2], "w", buffering=1) as replies:
        print(os.getpid(), file=replies)
        for request in requests:
            try:
                reply = answer(*request.split())
            except Exception as error:  # noqa: BLE001 - the other loops may still work
                reply = f"failed: {error!r:.300}".replace("\n", " ")
            print(reply, file=replies)
