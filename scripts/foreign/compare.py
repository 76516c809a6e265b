"""Runs each suite bare and at each rate, and prints what differs."""

import argparse
import json
import shutil
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hardware.process import Child, Command, Failure, output_of

from . import suites
from .suites import Suite, Verdicts

RATES = (250, 1000)
TIMEOUT = 1200


def run(suite: Suite, prefix: Command, directory: Path, label: str) -> tuple[Verdicts, float]:
    # Always the same path, since compilers record it.
    work = directory / "work"
    work.mkdir(parents=True)
    command = suite.prepare(work)
    began = time.monotonic()
    ended = Child([*prefix, *command], work / "log", {"PWD": str(work)}).finish(TIMEOUT)
    seconds = time.monotonic() - began
    verdicts = suite.verdicts(work, ended)
    work.rename(directory / label)
    if not verdicts:
        raise Failure(f"{label}: it {ended.how()} with no results")
    return verdicts | {"ending": ended.how()}, seconds


def profile_problems(whyidle: str, profile: Path) -> list[str]:
    """Agreement means nothing unless whyidle was there."""
    report = json.loads(output_of([whyidle, "report", "--json", profile], profile.with_suffix(".report")).stdout)
    problems = ["no samples were taken"] if not report["quality"].get("samples") else []
    return problems + (["whyidle had internal errors"] if report["quality"].get("internal_errors") else [])


def compare(suite: Suite, whyidle: str, directory: Path) -> bool:
    problems = []
    try:
        bare, seconds = run(suite, [], directory, "bare")
        times = [f"bare {seconds:.1f} s"]
        for rate in RATES:
            profile = directory / f"profile-{rate}"
            prefix = [whyidle, "run", "--quiet", "--rate", str(rate), "--output", str(profile), "--"]
            profiled, seconds = run(suite, prefix, directory, f"{rate}-hz")
            times.append(f"{rate} Hz {seconds:.1f} s")
            for name in sorted(bare.keys() | profiled.keys()):
                if bare.get(name) != profiled.get(name):
                    problems.append(f"{name}: bare {bare.get(name)!r}, at {rate} Hz {profiled.get(name)!r}")
            problems += profile_problems(whyidle, profile) if suite.is_profiled else []
        summary = f"{len(bare) - 1} results, and it {bare['ending']}; {', '.join(times)}"
    except Failure as failure:
        summary = "could not be compared"
        problems.append(str(failure))
    heading = f"{'DIFFERS' if problems else 'same':8}{suite.name}: {summary}"
    print("\n          ".join([heading, *problems]), flush=True)
    return not problems


def main(description: str | None) -> int:
    parser = argparse.ArgumentParser(description=description, epilog="go, java, node and make are taken from PATH.")
    parser.add_argument("only", nargs="*", help="run just the suites whose names contain one of these")
    parser.add_argument("--whyidle", default="whyidle", help="the command to test")
    parser.add_argument("--python", default="python3", help="a CPython that has its `test` package")
    parser.add_argument("--project", type=Path, help="a C project with a Makefile, which is copied and built")
    parser.add_argument("--jobs", type=int, default=1, help="suites to run at once")
    options = parser.parse_args()
    whyidle = shutil.which(options.whyidle)
    if not whyidle:
        parser.error(f"{options.whyidle} was not found; name it with --whyidle")
    chosen = [*suites.python(options.python), *suites.go(), suites.java(), suites.node()]
    if options.project:
        chosen.append(suites.make(options.project.resolve()))
    else:
        print("make is left out, as there is no --project", file=sys.stderr)
    chosen = [suite for suite in chosen if not options.only or any(part in suite.name for part in options.only)]
    if not chosen or options.jobs < 1:
        parser.error("there is nothing to run")

    # A shell starts background jobs with it ignored, which the tests would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    root, command = Path(tempfile.mkdtemp(prefix="foreign-suites-")), str(Path(whyidle).resolve())
    # Some tests become another user.
    root.chmod(0o755)
    print(f"Logs and profiles are in {root}", flush=True)
    directories = [root / "-".join(suite.name.replace("/", " ").split()) for suite in chosen]
    with ThreadPoolExecutor(options.jobs) as pool:
        agreed = list(pool.map(lambda suite, directory: compare(suite, command, directory), chosen, directories))
    return 0 if all(agreed) else 1
