"""A workload that stays alive under one tool, and takes steps on request.

It is given two FIFOs, since a tool may hold its standard streams. It writes its process id to the second when it is
ready, answers each line on the first with a line, and exits at end of file.

    Request                      Reply
    LOOP OPERATIONS              From C: the nanoseconds taken, and the CPU time of its other threads meanwhile
    LOOP OPERATIONS [WINDOW_NS]  From Python: the nanoseconds taken and the number of steps, or `failed: WHY`.
                                 With WINDOW_NS, it opens whyidle's capture and repeats the step for that long.
"""

import contextlib
import os
import re
import select
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from .machine import Program
from .process import Child, Failure, tail
from .session import Session
from .whyidle import Report
from .workloads import ENVIRONMENT, HOST_PYTHON, WITHOUT_GPU, Tool

STEP_SECONDS = 15
EXIT_SECONDS = 30


class StepFailure(Failure):
    """The program lives on, and can run its other loops."""


@dataclass(frozen=True)
class Megabytes:
    """Resident memory."""

    anonymous: float
    file: float
    """With shared memory."""

    @property
    def total(self) -> float:
        return self.anonymous + self.file

    def __sub__(self, other: "Megabytes") -> "Megabytes":
        return Megabytes(self.anonymous - other.anonymous, self.file - other.file)


@dataclass(frozen=True)
class Exit:
    program_seconds: float
    tool_seconds: float
    """After the program had gone."""


class Resident:
    def __init__(self, session: Session, program: Program, tool: Tool, label: str) -> None:
        self.session, self.program, self.tool, self.label, self.pid = session, program, tool, label, 0
        self.directory = session.subdirectory(f"{label}-{tool.name}")
        fifos = [self.directory / "requests", self.directory / "replies"]
        # The machine takes every Python program to need a real GPU.
        start = [sys.executable, program.source] if program == HOST_PYTHON else session.machine.command(program)
        command = [*tool.prefix(session, self.directory), *start, *fifos]
        for fifo in fifos:
            os.mkfifo(fifo)
        # Opened both ways, a FIFO does not block for want of the other side.
        self.requests, self.replies = (fifo.open("r+b", buffering=0) for fifo in fifos)
        environment = {**session.machine.environment, **ENVIRONMENT, **tool.environment}
        self.child = Child(command, self.directory / "program", environment)

    def reply(self, timeout: float) -> list[int]:
        deadline = time.monotonic() + timeout
        while not select.select([self.replies], [], [], 0.5)[0]:
            if self.child.process.poll() is not None or time.monotonic() > deadline:
                ended = self.child.finish(0)
                raise Failure(f"{ended.how()}: {tail(ended.stdout + ended.stderr, 300)}")
        line = self.replies.readline().decode(errors="replace").strip()
        if line.startswith("failed"):
            raise StepFailure(line)
        return [int(word) for word in line.split()]

    def await_ready(self, timeout: float) -> None:
        (self.pid,) = self.reply(timeout)

    def step(self, loop: str, *numbers: int, timeout: float = STEP_SECONDS) -> list[int]:
        self.requests.write(f"{loop} {' '.join(map(str, numbers))}\n".encode())
        return self.reply(timeout)

    def proc_file(self, name: str) -> str:
        try:
            return Path(f"/proc/{self.pid}/{name}").read_text(errors="replace")
        except OSError as error:
            raise Failure(f"cannot read the program's {name}: {error.strerror}") from error

    def threads(self) -> dict[int, str]:
        """Their names, by id."""
        names = {}
        for task in Path(f"/proc/{self.pid}/task").glob("*"):
            with contextlib.suppress(OSError):
                names[int(task.name)] = (task / "comm").read_text(errors="replace").strip()
        return names

    def memory(self) -> Megabytes:
        # Unlike status, this is exact, and has the split on gVisor too.
        maps = self.proc_file("smaps")
        resident, anonymous = (
            sum(map(int, re.findall(rf"^{key}:\s*(\d+) kB", maps, re.MULTILINE))) * 1024 / 1e6
            for key in ("Rss", "Anonymous")
        )
        return Megabytes(anonymous, resident - anonymous)

    def end(self) -> Exit:
        self.requests.close()
        start, gone = time.monotonic(), None
        while self.child.process.poll() is None and time.monotonic() < start + EXIT_SECONDS:
            if gone is None and not Path(f"/proc/{self.pid}").exists():
                gone = time.monotonic()
            time.sleep(0.002)
        now = time.monotonic()
        ended = self.child.finish(0)
        if ended.status != 0:
            raise Failure(f"{ended.how()} at the end: {tail(ended.stderr, 300)}")
        return Exit((gone or now) - start, now - (gone or now))

    def report(self) -> Report:
        """What whyidle saved, once the program has ended."""
        return self.session.whyidle.report(self.directory / "run")

    def faults(self, report: Report) -> dict[str, str]:
        """A whyidle that recorded nothing would look cheap."""
        faults = report.faults(self.tool.clock)
        if self.program in WITHOUT_GPU:
            del faults["gpu_clock"]
        if not report.total(needed := "cpu_time" if self.program in WITHOUT_GPU else "gpu_ops"):
            faults[needed] = "none"
        return faults

    def saved_bytes(self) -> int:
        return sum(path.stat().st_size for path in (self.directory / "run").rglob("*") if path.is_file())

    def close(self) -> None:
        """Peers take long to write their output, which nothing here reads, so they are not waited for."""
        if self.pid and self.child.process.poll() is None:
            # A tool may have moved the program out of its own process group.
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
        if self.child.process.returncode is None:
            self.child.finish(0)
        for fifo in (self.requests, self.replies):
            fifo.close()
            os.unlink(fifo.name)
