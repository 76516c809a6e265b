"""What is run, and how its verdicts are read."""

import hashlib
import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from hardware.process import Command, Ended, output_of

HERE = Path(__file__).parent
PYTHON_TESTS = ["signal", "threading", "subprocess", "select", "os", "multiprocessing_fork"]
GO_PACKAGES = ["os/signal", "os/exec", "sync"]
GO_BUILDS = {
    "cgo": ["CGO_ENABLED=1", "go", "test", "-ldflags=-linkmode=external"],
    "static": ["CGO_ENABLED=0", "go", "test"],
    "pie": ["CGO_ENABLED=0", "go", "test", "-buildmode=pie"],
}

Verdicts = dict[str, str]


@dataclass(frozen=True)
class Suite:
    name: str
    prepare: Callable[[Path], Command]
    """Readies an empty working directory, and returns the command to run there."""
    verdicts: Callable[[Path, Ended], Verdicts]
    is_profiled: bool = True


def python(interpreter: str) -> Iterator[Suite]:
    def suite(test: str) -> Suite:
        command = [interpreter, "-m", "test", "-W", "--junit-xml", "results.xml", test]
        return Suite(f"python {test}", lambda _: command, verdicts)

    def verdicts(directory: Path, _: Ended) -> Verdicts:
        results = directory / "results.xml"
        cases = ElementTree.parse(results).iter("testcase") if results.exists() else iter(())
        kinds = ("failure", "error", "skipped")
        return {case.attrib["name"]: next((part.tag for part in case if part.tag in kinds), "pass") for case in cases}

    return (suite(f"test_{name}") for name in PYTHON_TESTS)


def go() -> Iterator[Suite]:
    def suite(package: str, build: str) -> Suite:
        def prepare(directory: Path) -> Command:
            output_of(["env", *GO_BUILDS[build], "-c", "-o", "tests", package], directory / "build", timeout=900)
            # The tests read their own sources.
            sources = output_of(["go", "list", "-f", "{{.Dir}}", package], directory / "list").stdout.strip()
            for source in Path(sources).glob("*.go"):
                shutil.copy(source, directory)
            return [directory / "tests", "-test.v", "-test.short"]

        return Suite(f"go {build} {package}", prepare, verdicts, is_profiled=build == "cgo")

    def verdicts(_: Path, ended: Ended) -> Verdicts:
        lines = re.findall(r"^--- (PASS|FAIL|SKIP): (\S+)", ended.stdout, re.MULTILINE)
        return {name: verdict.lower() for verdict, name in lines}

    return (suite(package, build) for build in GO_BUILDS for package in GO_PACKAGES)


def printed(_: Path, ended: Ended) -> Verdicts:
    """For programs that print `name: result` lines."""
    return {"stderr": ended.stderr} | dict(line.partition(": ")[::2] for line in ended.stdout.splitlines())


def java() -> Suite:
    return Suite("java", lambda _: ["java", "-Xmx256m", HERE / "Exercise.java"], printed)


def node() -> Suite:
    return Suite("node", lambda _: ["node", HERE / "exercise.js"], printed)


def make(project: Path) -> Suite:
    def prepare(directory: Path) -> Command:
        shutil.copytree(project, directory / "project")
        return ["make", "-j8", "-C", "project"]

    def verdicts(directory: Path, _: Ended) -> Verdicts:
        objects = (directory / "project").rglob("*.o")
        return {str(file.relative_to(directory)): hashlib.sha256(file.read_bytes()).hexdigest() for file in objects}

    return Suite(f"make -j8 {project.name}", prepare, verdicts)
