"""Whether the event clock tells what CUPTI does, and whether whyidle knows how much idle time it caused.

Each PyTorch loop has processes of its own, which start paused and take the GPU in turn for a window of capture."""

import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from .crowd import START_SECONDS, Crowd
from .resident import Resident
from .scores import Scores
from .whyidle import CLOCKS, Report
from .workloads import BARE, TORCH, TORCH_STEPS, whyidle

WINDOWS = 4
"""Several, so that the machine's drift falls on all alike."""
WINDOW_NS = 500_000_000
WARM_UP_STEPS = 3
MOST_POINTS = 3
CAUSES = 5
NEGLIGIBLE = 0.01
"""Causes below this share are in an order that chance decides."""
OWN_TIME = "[whyidle]"

LOOPS = {f"answer-{loop}": loop for loop in TORCH_STEPS}


@dataclass
class Captured:
    wall_ns: int = 0
    steps: int = 0

    @property
    def step_ns(self) -> float:
        return self.wall_ns / self.steps


def enlist_for_answer(crowd: Crowd) -> None:
    for label in LOOPS:
        for tool in (BARE[0], *(whyidle(clock, "--start-paused") for clock in CLOCKS)):
            crowd.add(TORCH, tool, label)


def warm_up(resident: Resident) -> None:
    loop = LOOPS[resident.label]
    for _ in range(WARM_UP_STEPS):
        resident.step(loop, TORCH_STEPS[loop], timeout=START_SECONDS)


def capture(crowd: Crowd, residents: list[Resident], scale: float) -> dict[Resident, Captured]:
    captured = {resident: Captured() for resident in residents}
    shuffler = random.Random(0)
    for _ in range(WINDOWS):
        for resident in shuffler.sample(list(captured), len(captured)):
            loop, sums = LOOPS[resident.label], captured.pop(resident)
            with crowd.attempt(resident):
                wall_ns, steps = resident.step(loop, TORCH_STEPS[loop], int(WINDOW_NS * scale))
                captured[resident] = Captured(sums.wall_ns + wall_ns, sums.steps + steps)
    return captured


def causes(report: Report) -> dict[str, float]:
    """Shares of the idle time by line, largest first, less whyidle's own."""
    lines: Counter[str] = Counter()
    for row in report.rows("gpu_idle_cause"):
        if row["function"] != OWN_TIME:
            lines[f"{Path(row['file']).stem}:{row['line']}" if row["file"] else row["function"][:30]] += row["value"]
    return {line: amount / lines.total() for line, amount in lines.most_common() if amount}


def judge_causes(scores: Scores, reports: dict[str, Report]) -> None:
    shares = {clock: causes(reports[clock]) for clock in CLOCKS}
    tops = {clock: list(shares[clock])[:CAUSES] for clock in CLOCKS}
    for clock, top in tops.items():
        scores.session.say(f"  {clock:6} causes " + ", ".join(f"{line} {shares[clock][line]:.1%}" for line in top))
    odd = set(tops["cupti"]) ^ set(tops["events"])
    large = [line for line in odd if any(shares[clock].get(line, 0) >= NEGLIGIBLE for clock in CLOCKS)]
    figure = f"{len(odd)} causes are in one top five only, {len(large)} of them over {NEGLIGIBLE:.0%}"
    scores.judge(figure, "none", all(tops.values()) and not large, sure=bool(large) or not odd)


def judge_share(scores: Scores, what: str, share: float, against: str, truth: float) -> None:
    points = (share - truth) * 100
    figure = f"{what} {share:.1%}, {against} {truth:.1%}: {points:+.1f} points"
    scores.judge(figure, str(MOST_POINTS), abs(points) <= MOST_POINTS)


def judge_answer(scores: Scores, label: str, captured: dict[str, Captured], reports: dict[str, Report]) -> None:
    """Both are by clock, and the bare process has the empty one."""
    gpu_ns = {clock: report.total("gpu_time") / captured[clock].steps for clock, report in reports.items()}
    if not gpu_ns.get("cupti"):
        scores.fail(f"{label}: without CUPTI's GPU time there is no truth to compare with")
        return
    walls = ", ".join(f"{clock or 'bare'} {captured[clock].step_ns / 1e6:.2f}" for clock in sorted(captured))
    times = ", ".join(f"{clock} {gpu_ns[clock] / 1e6:.3f}" for clock in sorted(gpu_ns))
    error = f" ({gpu_ns['events'] / gpu_ns['cupti'] - 1:+.1%})" if "events" in gpu_ns else ""
    scores.session.say(f"{label}, ms a step: wall {walls}; GPU {times}{error}")
    for clock, report in sorted(reports.items()):
        busy, idle = report.total("busy_ns"), report.total("idle_ns")
        if not busy:
            continue
        if abs((covered := (busy + idle) / captured[clock].wall_ns) - 1) > 0.02:
            scores.session.say(f"  {clock:6} busy and idle time are {covered:.1%} of the loop's wall time")
        share = busy / (busy + idle)
        if clock == "events":
            judge_share(scores, "events busy", share, "truth", gpu_ns["cupti"] / captured[clock].step_ns)
        if "" in captured:
            corrected = busy / (busy + idle - report.json["own_idle_ns"])
            what = f"{clock:6} busy {share:.1%}, corrected"
            judge_share(scores, what, corrected, "bare", gpu_ns["cupti"] / captured[""].step_ns)
    if "events" in reports:
        judge_causes(scores, reports)


def measure_answer(crowd: Crowd, scale: float) -> None:
    warm = crowd.side_by_side(crowd.labelled(*LOOPS), warm_up)
    captured: dict[Resident, Captured] = {}
    with crowd.pinned():
        for label in LOOPS:
            captured |= capture(crowd, [resident for resident in warm if resident.label == label], scale)
    reports = crowd.reports(captured)
    for label in LOOPS:
        own = [resident for resident in captured if resident.label == label]
        judge_answer(
            crowd.scores,
            label,
            {resident.tool.clock: captured[resident] for resident in own},
            {resident.tool.clock: reports[resident] for resident in own if resident in reports},
        )
