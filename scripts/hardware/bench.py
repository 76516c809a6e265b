"""scripts/bench: the options, and the order in which things are measured."""

import argparse
import contextlib
import platform
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .answer import enlist_for_answer, measure_answer
from .crowd import Crowd
from .host import measure_empty, measure_launches, measure_sleepers
from .memory import measure_memory
from .overhead import Length, measure_overhead
from .process import Failure, Unavailable, tail
from .saving import enlist_for_saving, measure_saving
from .scores import Scores
from .session import common_options, open_session, positive, select
from .workloads import ALWAYS, TOOLS, TORCH, WORKLOADS, Tool

Group = Callable[[Crowd], None]
ALONE = ("profile", "answer")
HOST: dict[str, Group] = {
    "host-empty": measure_empty,
    "host-sleepers": measure_sleepers,
    "host-launches": measure_launches,
}
NAMES = [*(workload.name for workload in WORKLOADS), *ALONE, "memory", *HOST]


def factor(text: str) -> float:
    if not 0.01 <= float(text) <= 1000:
        raise argparse.ArgumentTypeError("must be from 0.01 to 1000")
    return float(text)


def parse(description: str) -> argparse.Namespace:
    parser = common_options(f"{description} With no WORD, runs everything. The host rows need no GPU.", NAMES)
    tools = ", ".join(tool.name + ("" if tool.usual else " (only if chosen)") for tool in TOOLS if tool not in ALWAYS)
    parser.add_argument("--tools", type=str.lower, metavar="WORD,...", help=f"all, or some of: {tools}")
    parser.add_argument("--scale", type=factor, default=1, help="multiplies the time for rounds and for captures")
    parser.add_argument("--rounds", type=positive, help="this many for each workload, however long they take")
    parser.add_argument("--launches", type=positive, default=2_000_000, help="for memory (default 2 million)")
    parser.add_argument("--budget", type=positive, metavar="SECONDS", help="start no group after this long")
    parser.add_argument("--no-pin", action="store_true", help="leave it to the scheduler where steps are taken")
    return parser.parse_intermixed_args()


def choose_tools(text: str | None) -> list[Tool]:
    if text is None:
        return [tool for tool in TOOLS if tool.usual]
    words = [] if text.strip() == "all" else [word.strip() for word in text.split(",") if word.strip()]
    chosen = select([tool.name for tool in TOOLS if tool not in ALWAYS], words, [])
    return [tool for tool in TOOLS if tool in ALWAYS or tool.name in chosen]


def measure_alone(crowd: Crowd, chosen: list[str], scale: float) -> None:
    """Two groups in one, since their processes are slow to start and can do that together."""
    crowd.session.machine.command(TORCH)
    if "profile" in chosen:
        enlist_for_saving(crowd)
    if "answer" in chosen:
        enlist_for_answer(crowd)
    crowd.await_ready()
    if "profile" in chosen:
        measure_saving(crowd)
    if "answer" in chosen:
        measure_answer(crowd, scale)


def plan(options: argparse.Namespace, chosen: list[str]) -> dict[str, Group]:
    groups: dict[str, Group] = {}
    tools, length = choose_tools(options.tools), Length(options.rounds, options.scale)
    workloads = [workload for workload in WORKLOADS if workload.name in chosen]
    for program in dict.fromkeys(workload.program for workload in workloads):
        own = [workload for workload in workloads if workload.program == program]
        groups[program.source.name] = partial(measure_overhead, workloads=own, tools=tools, length=length)
    if alone := [name for name in ALONE if name in chosen]:
        groups[" and ".join(alone)] = partial(measure_alone, chosen=alone, scale=options.scale)
    if "memory" in chosen:
        groups["memory"] = partial(measure_memory, launches=options.launches)
    return groups | {name: group for name, group in HOST.items() if name in chosen}


def run_group(scores: Scores, name: str, group: Group, pinning: bool) -> None:
    try:
        with contextlib.closing(Crowd(scores, pinning)) as crowd:
            group(crowd)
    except Unavailable as reason:
        scores.session.say(f"{name} skipped: {reason}")
    except Failure as failure:
        scores.fail(f"{name}: {failure}")
    except Exception:  # noqa: BLE001 - a fault in one group must not cost the others their time on the GPU
        scores.fail(f"{name}: {tail(traceback.format_exc())}")


def main(description: str) -> int:
    options = parse(description)
    start = time.monotonic()
    with open_session(options) as session:
        chosen = select(NAMES, options.words, options.skip)
        groups, scores, durations = plan(options, chosen), Scores(session), []
        session.say(
            f"Linux {platform.release()}. Brackets hold a median's 95% interval; noise could turn a verdict with ?."
        )
        # A build that fails is tried again by its group, which reports it.
        with ThreadPoolExecutor() as pool:
            pool.map(session.machine.command, {each.program for each in WORKLOADS if each.name in chosen})
        for name, group in groups.items():
            began = time.monotonic()
            if options.budget and began - start > options.budget:
                scores.fail(f"{name}: out of time")
                continue
            run_group(scores, name, group, pinning=not options.no_pin)
            durations.append(f"{name} {time.monotonic() - began:.0f}")
        session.say(f"Targets: {scores.tally()}.")
        session.say(f"{time.monotonic() - start:.0f} s ({', '.join(durations)}) on {session.machine.description}.")
    return 1 if scores.problems else 0
