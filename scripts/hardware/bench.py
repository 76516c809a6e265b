"""scripts/bench: the options, and the order in which things are measured."""

import time

from .memory import measure_memory
from .overhead import Race
from .process import Failure
from .session import common_options, open_session, positive, select
from .workloads import WORKLOADS


def main(description: str) -> int:
    names = [*(workload.name for workload in WORKLOADS), "memory"]
    parser = common_options(f"{description} With no WORD, runs the cpp workloads.", names)
    parser.add_argument("--rounds", type=positive, default=21, help="steps that each process takes (default 21)")
    parser.add_argument("--launches", type=positive, default=10_000_000, help="for memory (default 10 million)")
    options = parser.parse_intermixed_args()
    if options.rounds < 2:
        parser.error("--rounds must be at least 2")
    start = time.monotonic()
    problems = []
    with open_session(options) as session:
        chosen = select(names, options.words or ["driver" if options.simulated else "cpp"], options.skip)
        workloads = [workload for workload in WORKLOADS if workload.name in chosen]
        for program in dict.fromkeys(workload.program for workload in workloads):
            race = Race(session, [workload for workload in workloads if workload.program == program])
            try:
                race.run(options.rounds)
            except Failure as failure:
                race.problems.append(f"{program.source.name}: {failure}")
            problems += race.problems
        if "memory" in chosen:
            problems += measure_memory(session, options.launches)
        for problem in problems:
            session.say(f"FAIL {problem}")
        session.say(f"{time.monotonic() - start:.0f} s on {session.machine.description}.")
    return 1 if problems else 0
