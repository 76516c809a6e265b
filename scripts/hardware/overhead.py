"""Added time. Separate runs drift by more than a profiler costs, so each tool keeps one process alive, the processes
take one step each in shuffled order, and the result is the median of the ratios within a round."""

import contextlib
import random
import statistics
from collections.abc import Iterator

from .process import Failure, Unavailable
from .resident import Resident
from .session import Session
from .workloads import BASELINE, TOOLS, Tool, Workload

WARM_UP_ROUNDS = 2
START_SECONDS = 120


class Race:
    """The workloads of one program. A tool that fails drops out, and the others go on."""

    def __init__(self, session: Session, workloads: list[Workload]) -> None:
        self.session, self.workloads = session, workloads
        self.residents: dict[str, Resident] = {}
        self.problems: list[str] = []

    @contextlib.contextmanager
    def attempt(self, tool: Tool) -> Iterator[None]:
        try:
            yield
        except Unavailable as reason:
            self.session.say(f"{tool.name} skipped: {reason}")
        except Failure as failure:
            self.problems.append(f"{self.workloads[0].program.source.name} under {tool.name}: {failure}")
            if tool.name in self.residents:
                self.residents.pop(tool.name).close()

    def run(self, rounds: int) -> None:
        try:
            self.start()
            for workload in self.workloads:
                self.measure(workload, rounds)
            for resident in list(self.residents.values()):
                with self.attempt(resident.tool):
                    self.verify(resident)
        finally:
            for resident in self.residents.values():
                resident.close()

    def start(self) -> None:
        program = self.workloads[0].program
        self.session.machine.command(program)
        for tool in TOOLS:
            if tool.only in (None, program) and tool.clock in ("", *self.session.clocks):
                with self.attempt(tool):
                    self.residents[tool.name] = Resident(self.session, program, tool, program.source.stem)
        for resident in list(self.residents.values()):
            with self.attempt(resident.tool):
                resident.await_ready(START_SECONDS)

    def measure(self, workload: Workload, rounds: int) -> None:
        times: dict[str, list[int]] = {name: [] for name in self.residents}
        shuffler = random.Random(0)
        for _ in range(WARM_UP_ROUNDS + rounds):
            for resident in shuffler.sample(list(self.residents.values()), len(self.residents)):
                with self.attempt(resident.tool):
                    times[resident.tool.name].append(resident.step(workload.loop, workload.operations))
            if BASELINE.name not in self.residents:
                raise Failure("there is no bare process to compare with")

        self.session.say(f"{workload.name + f' x{workload.operations}':26}{'us/op':>10}{'added':>9}   middle half")
        bare = times[BASELINE.name][WARM_UP_ROUNDS:]
        for name in self.residents:
            steps = times[name][WARM_UP_ROUNDS:]
            added = [step / base - 1 for step, base in zip(steps, bare, strict=True)]
            low, middle, high = statistics.quantiles(added, method="inclusive")
            cost = statistics.median(steps) / workload.operations / 1000
            ratios = "" if name == BASELINE.name else f"{middle:+9.1%}   {low:+.1%} to {high:+.1%}"
            self.session.say(f"  {name:24}{cost:10.2f}{ratios}")

    def verify(self, resident: Resident) -> None:
        """A tool that recorded nothing would look cheap."""
        tool = resident.tool
        if tool.library not in resident.proc_file("maps"):
            raise Failure(f"no library named *{tool.library}* was loaded, so its figures may mean nothing")
        summary = f"{tool.name:26}{resident.resident_bytes() / 1e6:6.0f} MB resident"
        if not tool.clock:
            self.session.say(summary)
            return
        report = resident.report()
        collector = report.quality("collector_cpu_ns") / 1e9
        self.session.say(f"{summary}, {report.total('gpu_ops')} operations, {collector:.2f} s in the collector")
        if faults := report.faults(tool.clock):
            raise Failure(str(faults))
