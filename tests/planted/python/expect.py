"""How a Python program states its planted answers. ../README.md gives the line format."""

import ctypes
import fcntl
import time
from collections.abc import Iterator
from pathlib import Path

CAPTURED_SECONDS = 0.7
LEAST_TURNS = 4
"""What comes before the first operation is start-up, so one turn would show no gap."""


def expect_exact(metric: str, value: int, selector: str = "*") -> None:
    print("expect", metric, "exact", value, 0, selector, sep="\t")


def expect_at_least(metric: str, value: int, selector: str = "*") -> None:
    """For amounts that a framework adds to as it pleases."""
    print("expect", metric, "least", value, 0, selector, sep="\t")


def expect_first(file: str, comment: str) -> None:
    """The report's top row is the line of the file that ends in this comment."""
    lines = Path(file).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))
    expect_exact("top_row", 1, f"file~{Path(file).name},line={number}")


def captured_alone() -> Iterator[None]:
    """Turns of a loop, under --start-paused. Programs warm up side by side, but take the GPU in turn for this."""
    whyidle = ctypes.CDLL(None)
    with open(__file__) as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        whyidle.whyidle_start()
        end = time.monotonic() + CAPTURED_SECONDS
        turns = 0
        while time.monotonic() < end or turns < LEAST_TURNS:
            turns += 1
            yield
        whyidle.whyidle_stop()
