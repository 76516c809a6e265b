"""Child processes that cannot hang or outlive the script."""

import contextlib
import os
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


class Failure(Exception):
    """Something that the user is told, and that ends one case at most."""


class Unavailable(Failure):
    """This machine lacks what a case needs."""


def tail(text: str, characters: int = 500) -> str:
    return text.strip()[-characters:]


@dataclass(frozen=True)
class Ended:
    status: int | None
    """None after a timeout; negative for a signal."""
    stdout: str
    stderr: str

    def how(self) -> str:
        if self.status is None:
            return "timed out"
        return f"died of signal {-self.status}" if self.status < 0 else f"exited with {self.status}"


class Child:
    """Output goes to the files `log`.out and `log`.err, which no descendant can hold open as it could a pipe."""

    def __init__(self, command: Command, log: Path, environment: Mapping[str, str]) -> None:
        self.stdout, self.stderr = Path(f"{log}.out"), Path(f"{log}.err")
        with self.stdout.open("wb") as stdout, self.stderr.open("wb") as stderr:
            try:
                self.process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    cwd=log.parent,
                    env={**os.environ, **environment},
                    start_new_session=True,
                )
            except OSError as error:
                raise Failure(f"cannot run {command[0]}: {error.strerror}") from error

    def finish(self, timeout: float) -> Ended:
        try:
            status = self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        return Ended(status, self.stdout.read_text(errors="replace"), self.stderr.read_text(errors="replace"))


def output_of(command: Command, log: Path, timeout: float = 120) -> Ended:
    """Runs a tool that has to succeed."""
    ended = Child(command, log, {}).finish(timeout)
    if ended.status != 0:
        shown = shlex.join([Path(command[0]).name, *map(str, command[1:2])])
        raise Failure(f"{shown} {ended.how()}: {tail(ended.stderr)}")
    return ended
