"""What whyidle costs the host apart from a program's own threads: its start and end, and its threads' CPU time."""

import math
import subprocess
import time
from dataclasses import dataclass

from .crowd import Crowd
from .process import Command, Failure, tail
from .resident import Resident
from .scores import Median
from .workloads import BARE, DRIVER, HOST_C, WHYIDLE, whyidle

EMPTY_RUNS = 21
MOST_EMPTY_MS = 30
SLEEPERS, MOST_WITH_SLEEPERS = 500, 0.01
LAUNCH_RATE, MOST_WITH_LAUNCHES = 200_000, 0.10
"""The rate is the pace of driver_loops.c."""
SETTLE_SECONDS, WATCH_SECONDS = 1, 2


def milliseconds_of(command: Command) -> float:
    start = time.perf_counter()
    # With a timeout of its own, Python would poll for the end, and too seldom.
    ended = subprocess.run(["timeout", "-k", "1", "10", *command], capture_output=True, text=True, check=False)
    if ended.returncode:
        raise Failure(f"an empty program exited with {ended.returncode}: {tail(ended.stderr, 300)}")
    return (time.perf_counter() - start) * 1000


def measure_empty(crowd: Crowd) -> None:
    prefix = WHYIDLE.prefix(crowd.session, crowd.session.subdirectory("empty"))
    added = Median.of([milliseconds_of([*prefix, "true"]) - milliseconds_of(["true"]) for _ in range(EMPTY_RUNS)])
    crowd.session.say(f"host-empty: whyidle run true, with its summary, {EMPTY_RUNS} times")
    figure = f"{added.value:+.1f} ms [{added.low:+.1f}, {added.high:+.1f}]"
    crowd.scores.judge_median(figure, str(MOST_EMPTY_MS), added, MOST_EMPTY_MS)


@dataclass(frozen=True)
class Load:
    """In shares of one core."""

    others: float
    """All threads but the one that steps: whyidle's, CUPTI's and the driver's."""
    collector: float
    operations_a_second: float


def collector_ns(resident: Resident) -> float:
    """NaN where the kernel does not say."""
    # The program's own threads have its name, so only the collector has this one.
    threads = [thread for thread, name in resident.threads().items() if name == "whyidle"]
    try:
        return int(resident.proc_file(f"task/{threads[0]}/schedstat").split()[0])
    except (Failure, IndexError):
        return math.nan


def watch(crowd: Crowd, loop: str, operations_a_second: int) -> dict[Resident, Load]:
    loads = {}
    for resident in list(crowd.residents):
        with crowd.attempt(resident):
            if resident.tool.clock:
                resident.step(loop, operations_a_second * SETTLE_SECONDS)
            operations = operations_a_second * (WATCH_SECONDS if resident.tool.clock else SETTLE_SECONDS)
            before = collector_ns(resident)
            wall_ns, others_ns = resident.step(loop, operations)
            collector = (collector_ns(resident) - before) / wall_ns
            loads[resident] = Load(others_ns / wall_ns, collector, operations / wall_ns * 1e9)
    return loads


def measure_sleepers(crowd: Crowd) -> None:
    crowd.add(HOST_C, WHYIDLE, "host-sleepers")
    crowd.await_ready()
    crowd.side_by_side(crowd.residents, lambda resident: resident.step("add-sleepers", SLEEPERS))
    crowd.session.say(f"host-sleepers: share of a core, with {SLEEPERS} threads asleep and one at work")
    for load in watch(crowd, "work", 1000).values():
        figure = f"whyidle's threads {load.others:.2%} (the collector alone {load.collector:.2%})"
        crowd.scores.judge(figure, f"{MOST_WITH_SLEEPERS:.0%}", load.others < MOST_WITH_SLEEPERS)
    crowd.reports(crowd.residents)


def measure_launches(crowd: Crowd) -> None:
    for tool in (BARE[0], *map(whyidle, crowd.session.clocks)):
        crowd.add(DRIVER, tool, "host-launches")
    crowd.await_ready()
    loads = watch(crowd, "paced", LAUNCH_RATE)
    bare = sum(load.others for resident, load in loads.items() if resident.tool in BARE)
    crowd.session.say(f"host-launches: share of a core at {LAUNCH_RATE:,} launches a second, scaled up if short of it")
    for resident, load in loads.items():
        if resident.tool.clock:
            scale = LAUNCH_RATE / load.operations_a_second
            added = (load.others - bare) * scale
            figure = (
                f"{resident.tool.clock:6} added threads {added:.1%} (the collector alone {load.collector * scale:.1%}),"
                f" from {load.operations_a_second:,.0f} a second"
            )
            crowd.scores.judge(figure, f"{MOST_WITH_LAUNCHES:.0%}", added <= MOST_WITH_LAUNCHES)
    crowd.reports(crowd.residents)
