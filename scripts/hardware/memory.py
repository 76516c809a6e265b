"""Resident memory over a long run of launches, with the clocks side by side."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

from .process import Failure
from .resident import Resident
from .session import Session
from .workloads import DRIVER, whyidle

READINGS = 10


def watch(session: Session, clock: str, launches: int) -> list[str]:
    each, start = max(launches // READINGS, 1), time.monotonic()
    try:
        with contextlib.closing(Resident(session, DRIVER, whyidle(clock), "memory")) as resident:
            resident.await_ready(30)
            sizes = []
            for reading in range(1, READINGS + 1):
                resident.step("launch", each, timeout=30 + each / 10_000)
                sizes.append(resident.resident_bytes() / 1e6)
                session.say(f"  {clock:7}{reading * each:11,} launches {sizes[-1]:8.1f} MB")
            report = resident.report()
    except Failure as failure:
        return [f"memory under {clock}: {failure}"]

    counted = sum(row["value"] for row in report.rows("gpu_ops") if row.get("operation") == "kernel_a")
    saved = sum(path.stat().st_size for path in (resident.directory / "run").rglob("*") if path.is_file())
    session.say(
        f"memory {clock}: {sizes[0]:.1f} MB at {each:,} launches, {sizes[-1]:.1f} MB at {each * READINGS:,}"
        f" ({sizes[-1] - sizes[0]:+.1f}); {counted:,} counted; {saved / 1e3:.0f} kB saved;"
        f" {time.monotonic() - start:.0f} s"
    )
    faults = report.faults(clock)
    if counted != each * READINGS:
        faults["gpu_ops"] = f"{counted}, not {each * READINGS}"
    return [f"memory under {clock}: {faults}"] if faults else []


def measure_memory(session: Session, launches: int) -> list[str]:
    """Returns the problems met."""
    with ThreadPoolExecutor() as pool:
        outcomes = pool.map(lambda clock: watch(session, clock, launches), session.clocks)
        return [problem for problems in outcomes for problem in problems]
