"""scripts/storm: the options, and the storm itself."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .cases import Case
from .check import print_comparisons
from .hazards import SOURCES
from .kills import kill_jobs
from .machine import Program
from .process import Command
from .session import Session, add_machine_options, open_session, positive
from .trial import Trial

PLUGIN = Program(SOURCES / "storm_plugin.c", ("-shared", "-fPIC"))


def name_plugin(session: Session, _directory: Path) -> Command:
    return ["env", f"STORM_PLUGIN={session.machine.command(PLUGIN)[0]}"]


def storm(session: Session, seconds: int) -> bool:
    program = Program(SOURCES / "storm.c")
    case = Case("storm", program, (str(seconds),), timed=True, timeout=seconds + 90, inner=name_plugin)
    with ThreadPoolExecutor() as pool:
        trials = list(pool.map(lambda clock: Trial(case, clock).run(session), session.clocks))
    print_comparisons(session, trials)
    for trial in trials:
        files = [path for path in session.directory.glob(f"storm-{trial.clock}/run/**/*") if path.is_file()]
        saved = f"{sum(path.stat().st_size for path in files) / 1e3:.0f} kB saved in {len(files)} files"
        for line in [*trial.output, saved]:
            session.say(f"  {trial.clock}: {line}")
    return not any(trial.problems or trial.skipped for trial in trials)


def main(description: str) -> int:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("seconds", type=positive, metavar="SECONDS", help="how long the storm lasts")
    parser.add_argument(
        "--kills", type=positive, metavar="N", help="instead, SIGKILL N jobs at random instants of their first SECONDS"
    )
    parser.add_argument("--seed", type=int, default=0, help="for those instants (default 0)")
    add_machine_options(parser)
    options = parser.parse_args()
    with open_session(options) as session:
        if options.kills:
            passed = kill_jobs(session, options.kills, options.seconds, options.seed)
        else:
            passed = storm(session, options.seconds)
        session.say(f"{'Passed' if passed else 'FAILED'} on {session.machine.description}.")
    return 0 if passed else 1
