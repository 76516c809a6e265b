"""The resident memory that a tool adds, and whether that grows over a long run of launches."""

import functools

from .crowd import Crowd
from .resident import Resident
from .workloads import BARE, DRIVER, whyidle

MOST_MEGABYTES = {"cupti": 64, "events": 25}
MOST_GROWTH_MEGABYTES = 1
READINGS = 10
SETTLED = 2
"""Readings that pass while buffers are touched for the first time."""


def judge_memory(crowd: Crowd, title: str) -> None:
    sizes = crowd.side_by_side(crowd.residents, Resident.memory)
    if not (bare := next((size for resident, size in sizes.items() if resident.tool in BARE), None)):
        return
    added = [(resident.tool, size - bare) for resident, size in sizes.items()]
    peers = "".join(f"; {tool.name} {size.total:+.0f}" for tool, size in added if tool.is_peer)
    crowd.session.say(f"{title}: bare {bare.total:.0f} MB{peers}")
    for tool, size in added:
        if most := MOST_MEGABYTES.get(tool.clock):
            figure = f"{tool.name:14} {size.total:+.1f} MB ({size.anonymous:+.1f} anonymous, {size.file:+.1f} file)"
            crowd.scores.judge(figure, str(most), size.total <= most)


def watch(each: int, resident: Resident) -> list[float]:
    sizes = []
    for _ in range(READINGS if resident.tool.clock else 1):
        resident.step("launch", each, timeout=15 + each / 10_000)
        sizes.append(resident.memory().total)
    return sizes


def measure_memory(crowd: Crowd, launches: int) -> None:
    each = max(launches // READINGS, 1)
    for tool in (BARE[0], *map(whyidle, crowd.session.clocks)):
        crowd.add(DRIVER, tool, "memory")
    crowd.await_ready()
    readings = crowd.side_by_side(crowd.residents, functools.partial(watch, each))
    judge_memory(crowd, f"memory after {each * READINGS:,} launches")
    for resident, report in crowd.reports(crowd.residents).items():
        sizes = readings[resident]
        growth = sizes[-1] - sizes[SETTLED - 1]
        figure = f"{resident.tool.name:14} {growth:+.1f} MB since launch {each * SETTLED:,}"
        crowd.scores.judge(figure, f"flat (within {MOST_GROWTH_MEGABYTES})", growth <= MOST_GROWTH_MEGABYTES)
        counted = sum(row["value"] for row in report.rows("gpu_ops") if row.get("operation") == "kernel_a")
        if counted != each * READINGS:
            crowd.scores.fail(f"memory under {resident.tool.name}: {counted:,} launches were counted")
