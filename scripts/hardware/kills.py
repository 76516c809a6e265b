"""scripts/storm --kills: however a job is killed, its run can be read and lacks two seconds at most."""

import os
import random
import signal
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from .hazards import SOURCES
from .machine import Program
from .process import Child, Failure, tail
from .session import Session

JOB = Program(SOURCES / "backlog.c")
KERNEL_NS = 50_000_000
LONGEST_SECONDS = 15
"""The job gives up by itself soon after."""
MOST_LOST_NS = 2_000_000_000
START_SECONDS = 60
AT_ONCE = 8


@dataclass
class Kill:
    number: int
    clock: str
    after: float
    """Seconds from the start of the job's main function."""
    whole_group: bool
    """whyidle run dies too, and so cannot note how the job ended."""
    lost_ns: int = 0
    provisional: int = 0
    problem: str = ""

    def run(self, session: Session) -> "Kill":
        try:
            self.kill_and_read(session)
        except Failure as failure:
            self.problem = str(failure)
        return self

    def kill_and_read(self, session: Session) -> None:
        run = session.subdirectory(f"kill-{self.number}") / "run"
        command = [*session.whyidle.prefix(run, self.clock), *session.machine.command(JOB), str(KERNEL_NS)]
        child = Child(command, run.with_name("job"), session.machine.environment)
        deadline = time.monotonic() + START_SECONDS
        while "\n" not in child.stdout.read_text() and child.process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.001)
        time.sleep(self.after)
        words = child.stdout.read_text().split()
        if not words or child.process.poll() is not None:
            ended = child.finish(0)
            raise Failure(f"before the kill, the job {ended.how()}: {tail(ended.stderr)}")
        killed = time.monotonic_ns()
        os.kill(-child.process.pid if self.whole_group else int(words[0]), signal.SIGKILL)
        launches = [int(word) for word in child.finish(START_SECONDS).stdout.split()[1:]]

        report = session.whyidle.report(run)
        counted, self.provisional = report.total("gpu_ops"), report.quality("provisional_ops")
        self.lost_ns = max(killed - launches[counted], 0) if counted < len(launches) else 0
        faults = report.faults(self.clock)
        if not faults.pop("complete", None):
            faults["complete"] = "the run is not marked as cut short"
        if not counted:
            faults.pop("gpu_clock", None)
        # The last launch may have been made and not printed.
        if counted > len(launches) + 1 or self.lost_ns > MOST_LOST_NS:
            faults["gpu_ops"] = f"{counted} of {len(launches)}, which lacks {self.lost_ns / 1e9:.2f} s"
        if self.provisional < (unfinished := counted - report.json["elapsed_ns"] // KERNEL_NS):
            faults["provisional_ops"] = f"{self.provisional}, though {unfinished} cannot have finished"
        if faults:
            raise Failure(str(faults))


def kill_jobs(session: Session, count: int, seconds: int, seed: int) -> bool:
    if seconds > LONGEST_SECONDS:
        raise Failure(f"with --kills, SECONDS is {LONGEST_SECONDS} at most")
    chance, clocks = random.Random(seed), session.clocks
    plan = [
        Kill(number, clocks[number % len(clocks)], chance.uniform(0, seconds), chance.random() < 0.5)
        for number in range(count)
    ]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        kills = list(pool.map(lambda kill: kill.run(session), plan))
    for kill in kills:
        if kill.problem:
            session.say(f"FAIL kill {kill.number} ({kill.clock}, after {kill.after:.3f} s): {kill.problem}")
    for clock in clocks:
        if own := [kill for kill in kills if kill.clock == clock]:
            lost = [kill.lost_ns / 1e9 for kill in own]
            session.say(
                f"{clock}: {sum(not kill.problem for kill in own)} of {len(own)} runs are right. They lack"
                f" {statistics.median(lost):.2f} s of launches at the median and {max(lost):.2f} s at most;"
                f" {sum(kill.provisional > 0 for kill in own)} hold provisional GPU work."
            )
    return not any(kill.problem for kill in kills)
