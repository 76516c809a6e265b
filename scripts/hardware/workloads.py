"""What scripts/bench measures, and under which tools: one row each."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .machine import ROOT, Program
from .process import Command, Unavailable
from .session import Session

SOURCES = ROOT / "scripts/workloads"
CPP = Program(SOURCES / "loops.cu")
DRIVER = Program(SOURCES / "driver_loops.c")
TORCH = Program(SOURCES / "torch_steps.py", imports=("torch", "torchvision", "transformers"))


@dataclass(frozen=True)
class Workload:
    name: str
    program: Program
    loop: str
    """The program's own name for it."""
    operations: int
    """In one step."""


WORKLOADS = [
    Workload("cpp-launch", CPP, "launch", 5000),
    Workload("cpp-launch-sync", CPP, "launch-sync", 2000),
    Workload("cpp-copy-4k", CPP, "copy", 5000),
    Workload("cpp-graph-200", CPP, "graph", 80),
    Workload("cpp-8-threads", CPP, "threads", 4000),
    Workload("driver-launch", DRIVER, "launch", 5000),
    Workload("torch-decode", TORCH, "decode", 1),
    Workload("torch-train", TORCH, "train", 1),
    Workload("torch-small-ops", TORCH, "small-ops", 2000),
]


def no_prefix(_session: Session, _directory: Path) -> Command:
    return []


@dataclass(frozen=True)
class Tool:
    name: str
    prefix: Callable[[Session, Path], Command] = no_prefix
    """Given a directory for the tool's output."""
    environment: Mapping[str, str] = field(default_factory=dict)
    only: Program | None = None
    library: str = ""
    """Part of the name of a file that is mapped when the tool is really at work."""
    clock: str = ""
    """Set for whyidle, whose report is checked afterwards."""


def whyidle(clock: str) -> Tool:
    return Tool(f"whyidle {clock}", lambda session, output: session.whyidle.prefix(output / "run", clock), clock=clock)


def nsight(name: str, *options: str) -> Tool:
    def prefix(_session: Session, output: Path) -> Command:
        bundled = sorted(Path("/opt/nvidia/nsight-compute").glob("*/host/target-linux-x64/nsys"))
        if not (nsys := shutil.which("nsys") or (bundled[-1] if bundled else None)):
            raise Unavailable("nsys is not installed")
        return [nsys, "profile", "-o", output / "nsys", *options]

    return Tool(name, prefix, library="Injection")


def torch_profiler(name: str, mode: str) -> Tool:
    return Tool(name, environment={"BENCH_TORCH_PROFILER": mode}, only=TORCH)


BASELINE = Tool("bare")
TOOLS = [
    BASELINE,
    Tool("bare again"),
    whyidle("cupti"),
    whyidle("events"),
    nsight("nsys defaults"),
    nsight("nsys cuda only", "-t", "cuda", "-s", "none", "--cpuctxsw=none"),
    torch_profiler("torch.profiler cuda", "cuda"),
    torch_profiler("torch.profiler stacks", "stacks"),
]
