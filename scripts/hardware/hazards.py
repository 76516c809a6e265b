"""The cases of scripts/gpu-check in which whyidle could harm the program or lose the profile: one row each."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from .cases import PLANTED, Case, Prefix
from .machine import ROOT, Program
from .process import Command
from .session import Session
from .workloads import nsight

SOURCES = ROOT / "tests/hazards/gpu"
SHIM = Program(SOURCES / "shim.c", ("-shared", "-fPIC"))
GAVE_WAY = "asked for CUPTI|uses CUPTI itself"
UNTIMED = ("untimed_ops",)


def hazard(name: str, source: str, *arguments: str, **details: Any) -> Case:
    return replace(Case(f"hazard-{name}", Program(SOURCES / source), arguments, same_as_bare=True), **details)


def framework_profiler(package: str, when: str) -> Case:
    return Case(
        f"hazard-{package}-profiler-{when}",
        Program(SOURCES / f"{package}_profiler.py", imports=(package,)),
        (when,),
        same_as_bare=True,
        fallback=GAVE_WAY,
        environment={"PYTHONPATH": str(PLANTED / "python"), "XLA_PYTHON_CLIENT_PREALLOCATE": "false"},
        timeout=30,
    )


def shim(preloads: str) -> Prefix:
    def prefix(session: Session, _directory: Path) -> Command:
        return ["sh", "-c", f'LD_PRELOAD="{preloads}" exec "$@"', *session.machine.command(SHIM)]

    return prefix


def under_nsight(*options: str) -> Prefix:
    """Keeps the program's output and status apart from Nsight's own, and insists that it wrote a recording."""
    outer = 'rm -f nsys.* status; "$@" >&2; cat stdout; ls nsys.* >&2 && exit "$(cat status)"'
    inner = '"$@" >stdout; echo $? >status'

    def prefix(session: Session, directory: Path) -> Command:
        nsys = nsight("nsys", *options).prefix(session, directory)
        return ["sh", "-c", outer, "sh", *nsys, "sh", "-c", inner, "sh"]

    return prefix


def ending(name: str, how: str) -> Case:
    return hazard(name, "endings.c", how, status=7, waived=UNTIMED, prompt=True)


HAZARDS = [
    # The slowest come first, as they run beside each other.
    *(framework_profiler(package, when) for package in ("torch", "jax") for when in ("before", "after")),
    hazard("nsight", "steady.c", outer=under_nsight(), fallback=f"another tool|{GAVE_WAY}", timeout=20),
    hazard("streams", "streams.c", waived=UNTIMED, timeout=20),
    hazard("hung-kernel", "endings.c", "kill", status=-9, waived=("complete",), notice="cut short by SIGKILL"),
    hazard("contexts", "contexts.c", waived=UNTIMED),
    hazard("capture", "capture.c"),
    hazard("forks", "forks.c"),
    hazard("descriptors", "descriptors.c", waived=UNTIMED, fragile=True),
    hazard("bad-calls", "errors.c"),
    hazard("sticky-fault", "errors.c", "trap", waived=UNTIMED),
    ending("exit-return", "return"),
    ending("exit-thread", "thread"),
    ending("exit-at-once", "_exit"),
    hazard("managed", "managed.c", notice="managed memory"),
    hazard("launch-blocking", "blocking_launches.c", environment={"CUDA_LAUNCH_BLOCKING": "1"}),
    hazard("shim-first", "steady.c", inner=shim("$0:$LD_PRELOAD")),
    hazard("shim-last", "steady.c", inner=shim("$LD_PRELOAD:$0")),
    hazard("cupti-taken-before", "other_tool.c", "before", fallback="uses CUPTI itself"),
    hazard("cupti-taken-after", "other_tool.c", "after", fallback="asked for CUPTI and got it"),
    hazard("cupti-unloadable", "steady.c", clocks=("cupti",), options=("--cupti", __file__), fallback="not be loaded"),
    # Alone, since the memory in use on a device is that of every process. A bare run would add only time.
    hazard("30-million", "many_kernels.c", "30", same_as_bare=False, timed=True, timeout=90),
    hazard(
        "graph-nodes",
        "many_kernels.c",
        *("2", "each"),
        same_as_bare=False,
        timed=True,
        timeout=60,
        clocks=("cupti",),
        options=("--graphs", "kernels"),
    ),
]
