"""The size of a profile of the three PyTorch loops, start-up included, and the wait for its summary."""

from .crowd import START_SECONDS, Crowd
from .resident import Resident
from .workloads import BARE, TORCH, TORCH_STEPS, whyidle

SHORT, LONG = "profile-short", "profile-long"
STEPS = {SHORT: 3, LONG: 30}
"""Of each loop."""
MOST_MEGABYTES = 3
MOST_GROWTH = 0.05
"""Two runs of one length differ too, by the stacks that samples happen to meet."""
MOST_SUMMARY_SECONDS = 1


def enlist_for_saving(crowd: Crowd) -> None:
    crowd.add(TORCH, BARE[0], SHORT)
    for label in STEPS:
        for clock in crowd.session.clocks:
            crowd.add(TORCH, whyidle(clock), label)


def work(resident: Resident) -> None:
    for _ in range(STEPS[resident.label]):
        for loop, operations in TORCH_STEPS.items():
            resident.step(loop, operations, timeout=START_SECONDS)


def measure_saving(crowd: Crowd) -> None:
    exits = crowd.side_by_side(crowd.side_by_side(crowd.labelled(*STEPS), work), Resident.end)
    reports = crowd.reports(exits)
    bare = "".join(f"; bare takes {end.program_seconds:.2f} s to exit" for of, end in exits.items() if of.tool in BARE)
    crowd.session.say(f"profile of {STEPS[SHORT]} and of {STEPS[LONG]} steps of each of three loops{bare}")
    for clock in crowd.session.clocks:
        if not (runs := [resident for resident in reports if resident.tool.clock == clock]):
            continue
        sizes = [run.saved_bytes() / 1e6 for run in runs]
        shown = (f"{size:.2f} MB for {reports[run].total('gpu_ops'):,}" for run, size in zip(runs, sizes, strict=True))
        figure = f"{clock:6} {', '.join(shown)} operations"
        crowd.scores.judge(figure, str(MOST_MEGABYTES), max(sizes) <= MOST_MEGABYTES)
        if len(runs) == len(STEPS):
            growth = sizes[1] / sizes[0] - 1
            target = f"no larger (within {MOST_GROWTH:.0%})"
            crowd.scores.judge(f"{clock:6} {growth:+.1%} for ten times the steps", target, growth <= MOST_GROWTH)
        end = max((exits[run] for run in runs), key=lambda end: end.tool_seconds)
        figure = f"{clock:6} summary {end.tool_seconds:.2f} s after an exit that took {end.program_seconds:.2f} s"
        crowd.scores.judge(figure, str(MOST_SUMMARY_SECONDS), end.tool_seconds <= MOST_SUMMARY_SECONDS)
