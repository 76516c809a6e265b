"""A workload that stays alive under one tool, and takes steps on request.

It is given two FIFOs, since a tool may hold its standard streams. It writes its process id to the second when it is
ready. Then it answers each line `LOOP OPERATIONS` on the first with the nanoseconds taken, and exits at end of file.
"""

import contextlib
import os
import re
import select
import signal
import time
from pathlib import Path

from .machine import Program
from .process import Child, Failure, tail
from .session import Session
from .whyidle import Report
from .workloads import Tool


class Resident:
    def __init__(self, session: Session, program: Program, tool: Tool, label: str) -> None:
        self.session, self.tool, self.pid = session, tool, 0
        self.directory = session.subdirectory(f"{label}-{tool.name}")
        fifos = [self.directory / "requests", self.directory / "replies"]
        command = [*tool.prefix(session, self.directory), *session.machine.command(program), *fifos]
        for fifo in fifos:
            os.mkfifo(fifo)
        # Opened both ways, a FIFO does not block for want of the other side.
        self.requests, self.replies = (fifo.open("r+b", buffering=0) for fifo in fifos)
        self.child = Child(command, self.directory / "program", {**session.machine.environment, **tool.environment})

    def reply(self, timeout: float) -> int:
        deadline = time.monotonic() + timeout
        while not select.select([self.replies], [], [], 0.5)[0]:
            if self.child.process.poll() is not None or time.monotonic() > deadline:
                ended = self.child.finish(0)
                raise Failure(f"{ended.how()}: {tail(ended.stdout + ended.stderr, 400)}")
        return int(self.replies.readline())

    def await_ready(self, timeout: float) -> None:
        self.pid = self.reply(timeout)

    def step(self, loop: str, operations: int, timeout: float = 30) -> int:
        self.requests.write(f"{loop} {operations}\n".encode())
        return self.reply(timeout)

    def proc_file(self, name: str) -> str:
        try:
            return Path(f"/proc/{self.pid}/{name}").read_text(errors="replace")
        except OSError as error:
            raise Failure(f"the program is gone: {error}") from error

    def resident_bytes(self) -> int:
        return 1024 * int(re.findall(r"VmRSS:\s*(\d+)", self.proc_file("status"))[0])

    def report(self) -> Report:
        """Lets the program end, and reads what whyidle saved."""
        self.requests.close()
        ended = self.child.finish(30)
        if ended.status != 0:
            raise Failure(f"{ended.how()} at the end: {tail(ended.stderr, 400)}")
        self.pid = 0
        return self.session.whyidle.report(self.directory / "run")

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
