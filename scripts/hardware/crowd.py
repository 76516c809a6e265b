"""Residents that are alive together. One that fails drops out, and the others go on."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from .machine import Program
from .process import Failure, Unavailable
from .resident import Resident, StepFailure
from .scores import Scores
from .whyidle import Report
from .workloads import Tool

START_SECONDS = 60
STEPPING_THREADS = ("pt_autograd",)
"""They work while the main thread waits for them."""

Result = TypeVar("Result")


def split_cores() -> tuple[set[int], set[int]]:
    """A core to take steps on, and those for all else, which leave out its hyperthreads if they can."""
    cores = os.sched_getaffinity(0)
    chosen = sorted(cores)[len(cores) // 2]
    topology = {}
    for core in cores:
        with contextlib.suppress(OSError):
            topology[core] = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings").read_text()
    siblings = {core for core in topology if topology[core] == topology.get(chosen)}
    return {chosen}, cores - siblings - {chosen} or cores - {chosen} or cores


class Crowd:
    def __init__(self, scores: Scores, pinning: bool) -> None:
        self.scores, self.session, self.pinning = scores, scores.session, pinning
        self.residents: list[Resident] = []

    def add(self, program: Program, tool: Tool, label: str) -> None:
        try:
            self.residents.append(Resident(self.session, program, tool, label))
        except Unavailable as reason:
            self.session.say(f"  {label} under {tool.name} skipped: {reason}")

    def labelled(self, *labels: str) -> list[Resident]:
        return [resident for resident in self.residents if resident.label in labels]

    @contextlib.contextmanager
    def attempt(self, resident: Resident) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            self.scores.fail(f"{resident.label} under {resident.tool.name}: {failure}")
            if not isinstance(failure, StepFailure):
                self.residents.remove(resident)
                resident.close()

    def side_by_side(self, residents: Iterable[Resident], act: Callable[[Resident], Result]) -> dict[Resident, Result]:
        """The results of those that did not fail."""
        results = {}
        with ThreadPoolExecutor(len(self.residents) + 1) as pool:
            for resident, future in [(resident, pool.submit(act, resident)) for resident in residents]:
                with self.attempt(resident):
                    results[resident] = future.result()
        return results

    def await_ready(self) -> None:
        self.side_by_side(self.residents, lambda resident: resident.await_ready(START_SECONDS))

    @contextlib.contextmanager
    def pinned(self) -> Iterator[None]:
        """Cores differ in speed by more than a light profiler costs, so every resident steps on the same one.

        A tool's threads keep off it. New threads inherit their creator's cores, so warm up first."""
        cores = os.sched_getaffinity(0)
        self.place(*(split_cores() if self.pinning else (cores, cores)))
        try:
            yield
        finally:
            self.place(cores, cores)

    def place(self, stepping: set[int], others: set[int]) -> None:
        for resident in self.residents:
            # The id of a program that has ended may be another's by now.
            for thread, name in resident.threads().items() if resident.child.process.poll() is None else ():
                steps = thread == resident.pid or name.startswith(STEPPING_THREADS)
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(thread, stepping if steps else others)

    def reports(self, residents: Iterable[Resident]) -> dict[Resident, Report]:
        """Ends those that run under whyidle. A report with faults is noted as a failure, and still returned."""

        def read(resident: Resident) -> Report:
            if resident.child.process.returncode is None:
                resident.end()
            return resident.report()

        reports = self.side_by_side([resident for resident in residents if resident.tool.clock], read)
        for resident, report in reports.items():
            if faults := resident.faults(report):
                self.scores.fail(f"{resident.label} under {resident.tool.name}: {faults}")
        return reports

    def close(self) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(Resident.close, self.residents))
        self.residents.clear()
