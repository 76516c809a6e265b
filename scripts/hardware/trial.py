"""One case under one clock."""

import re
import time
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from .cases import Case
from .expectations import TOLERANCES, Comparison, compare, largest_rows
from .process import Child, Command, Ended, Failure, Unavailable, tail
from .session import Session

SKIP_STATUS = 77
PROMPT_SECONDS = 12
ALWAYS_EXPORTED = {"gpu_ops", "gpu_idle_cause"}


def own_output(ended: Ended) -> list[str]:
    return [line for line in ended.stdout.splitlines() if not line.startswith("expect\t")]


@dataclass
class Trial:
    case: Case
    clock: str
    comparisons: list[Comparison] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    """Helps to explain the problems."""
    output: list[str] = field(default_factory=list)
    quality: str = ""
    skipped: str = ""

    def run(self, session: Session) -> "Trial":
        try:
            self.run_in(session, session.subdirectory(f"{self.case.name}-{self.clock}"))
        except Unavailable as reason:
            self.skipped = str(reason)
        except Failure as failure:
            self.problems.append(str(failure))
        return self

    def run_in(self, session: Session, directory: Path) -> None:
        case, run = self.case, directory / "run"
        outer, inner = (prefix(session, directory) if prefix else [] for prefix in (case.outer, case.inner))
        command = [*inner, *session.machine.command(case.program), *case.arguments]
        took = {}

        def execute(name: str, prefix: Command) -> Ended:
            environment = {**session.machine.environment, **case.environment}
            start, child = time.monotonic(), Child([*outer, *prefix, *command], directory / name, environment)
            ended = child.finish(case.timeout if case.timed else 3 * case.timeout)
            took[name] = time.monotonic() - start
            # Once the bare run has worked, this machine lacks nothing.
            if len(took) == 1 and ended.status == SKIP_STATUS:
                raise Unavailable(tail(ended.stderr))
            return ended

        reference = execute("bare", []) if case.same_as_bare else None
        if reference and reference.status != case.status:
            kind = Unavailable if case.fragile else Failure
            raise kind(f"even bare, the program {reference.how()}: {tail(reference.stderr)}")
        profiled = execute("profiled", session.whyidle.prefix(run, self.clock, case.options))
        self.output = own_output(profiled)
        if reference:
            self.match_bare(profiled, reference)
            if case.prompt and took["profiled"] > took["bare"] + PROMPT_SECONDS:
                self.problems.append(f"it took {took['profiled']:.0f} s; bare, {took['bare']:.0f} s")
        elif profiled.status != case.status:
            # A bare run tells whether whyidle or the program is at fault.
            bare = "" if profiled.status is None else f" (bare, it {execute('bare', []).how()})"
            self.problems.append(f"the program {profiled.how()}{bare}: {tail(profiled.stderr)}")
        self.judge(session, run, profiled)

    def match_bare(self, profiled: Ended, bare: Ended) -> None:
        if profiled.status != bare.status:
            self.problems.append(f"the program {profiled.how()}; bare, it {bare.how()}: {tail(profiled.stderr)}")
        else:
            lines = zip_longest(self.output, own_output(bare))
            differences = [f"it printed {ours!r}; bare, {theirs!r}" for ours, theirs in lines if ours != theirs]
            self.problems += differences[:3]

    def judge(self, session: Session, run: Path, profiled: Ended) -> None:
        report = session.whyidle.report(run)
        self.comparisons = compare(profiled.stdout, report)
        if not (self.comparisons or self.problems or self.case.same_as_bare):
            self.problems.append("the program stated no answers")
        if self.case.any_load:
            self.comparisons = [each for each in self.comparisons if each.expected.kind not in TOLERANCES]
        fallback = self.case.fallback if self.clock == "cupti" else ""
        for pattern in (self.case.notice, fallback):
            if pattern and not any(re.search(pattern, notice) for notice in report.json["notices"]):
                self.problems.append(f"no notice says {pattern!r}")
        faults = report.faults("events" if fallback else self.clock)
        self.problems += [f"{key}: {text}" for key, text in faults.items() if key not in self.case.waived]
        wrong = [comparison for comparison in self.comparisons if not comparison.holds]
        self.problems += [f"{comparison.subject} {comparison.outcome}" for comparison in wrong]

        self.quality = " ".join(f"{key}={value}" for key, value in report.json["quality"].items() if value)
        self.evidence += dict.fromkeys(largest_rows(comparison.expected, report) for comparison in wrong)
        self.evidence += [f"notice: {notice}" for notice in report.json.get("notices", [])]
        if profiled.status == 0 and profiled.stderr:
            self.evidence.append(f"stderr: {tail(profiled.stderr, 200)}")
        if session.kept:
            for metric in ALWAYS_EXPORTED | {comparison.expected.metric for comparison in wrong}:
                if metric in report.json["top"]:
                    session.whyidle.export(run, metric)

    @property
    def verdict(self) -> str:
        if self.skipped:
            return "skipped"
        held = sum(comparison.holds for comparison in self.comparisons)
        worst = max((abs(comparison.error) for comparison in self.comparisons), default=0)
        return f"{'FAIL' if self.problems else 'ok'} {held}/{len(self.comparisons)}" + (
            f" {worst:.1%}" if worst else ""
        )
