"""The options and the set-up that the scripts share."""

import argparse
import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .machine import ROOT, Machine
from .process import Failure
from .whyidle import CLOCKS, Whyidle

CORES = len(os.sched_getaffinity(0))


def path(text: str) -> Path:
    return Path(text).resolve()


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def common_options(description: str, names: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, epilog=f"Names: {', '.join(names)}.")
    parser.add_argument("words", nargs="*", type=str.lower, metavar="WORD", help="run those whose name holds a WORD")
    parser.add_argument("--skip", action="append", default=[], type=str.lower, metavar="WORD", help="but not these")
    add_machine_options(parser)
    return parser


def add_machine_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--whyidle", type=path, default=ROOT / "target/release/whyidle", metavar="PATH")
    parser.add_argument("--clock", type=str.lower, choices=CLOCKS, help="only this GPU clock")
    parser.add_argument("--keep", type=path, metavar="DIR", help="keep the runs and all output in this new directory")
    parser.add_argument("--simulated", type=path, metavar="DIR", help="use the simulated driver built in DIR")


def select(names: Sequence[str], words: Sequence[str], skipped: Sequence[str]) -> list[str]:
    for word in [*words, *skipped]:
        if not any(word in name for name in names):
            raise Failure(f"no name holds {word!r}; the names are {', '.join(names)}")
    wanted = [name for name in names if not words or any(word in name for word in words)]
    return [name for name in wanted if not any(word in name for word in skipped)]


@dataclass(frozen=True)
class Session:
    machine: Machine
    whyidle: Whyidle
    clocks: tuple[str, ...]
    directory: Path
    kept: bool

    def subdirectory(self, name: str) -> Path:
        directory = self.directory / "".join(letter if letter.isalnum() else "-" for letter in name)
        directory.mkdir()
        return directory

    def say(self, text: str = "") -> None:
        print(text, flush=True)
        with (self.directory / "output.txt").open("a") as log:
            print(text, file=log)


@contextlib.contextmanager
def open_session(options: argparse.Namespace) -> Iterator[Session]:
    """A Failure that reaches this ends the script with its message."""
    try:
        if not options.whyidle.is_file():
            raise Failure(f"{options.whyidle} does not exist: run cargo build --release, or give --whyidle")
        with tempfile.TemporaryDirectory(prefix="whyidle-", ignore_cleanup_errors=True) as scratch:
            directory = options.keep or Path(scratch)
            directory.mkdir(parents=True, exist_ok=True)
            if any(directory.iterdir()):
                raise Failure(f"{directory} is not empty")
            machine = Machine(options.simulated, Path(scratch) / "bin")
            clocks = (options.clock,) if options.clock else CLOCKS
            session = Session(machine, Whyidle(options.whyidle), clocks, directory, options.keep is not None)
            session.say(f"On {machine.description}; {CORES} cores.")
            yield session
    except (Failure, OSError) as error:
        sys.exit(f"{Path(sys.argv[0]).name}: {error}")
