"""One case under one clock."""

from dataclasses import dataclass, field
from pathlib import Path

from .cases import Case
from .expectations import Comparison, compare, largest_rows
from .process import Child, Command, Ended, Failure, Unavailable, tail
from .session import Session

SKIP_STATUS = 77
ALWAYS_EXPORTED = {"gpu_ops", "gpu_idle_cause"}


@dataclass
class Trial:
    case: Case
    clock: str
    comparisons: list[Comparison] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    """Helps to explain the problems."""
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
        command = [*session.machine.command(case.program), *case.arguments]

        def execute(name: str, prefix: Command) -> Ended:
            environment = {**session.machine.environment, **case.environment}
            child = Child([*prefix, *command], directory / name, environment)
            return child.finish(case.timeout if case.timed else 3 * case.timeout)

        profiled = execute("profiled", session.whyidle.prefix(run, self.clock, case.options))
        if profiled.status == SKIP_STATUS:
            raise Unavailable(tail(profiled.stderr))
        if case.same_as_bare:
            self.match_bare(profiled, execute("bare", []))
        elif profiled.status != 0:
            # A bare run tells whether whyidle or the program is at fault.
            bare = "" if profiled.status is None else f" (bare, it {execute('bare', []).how()})"
            self.problems.append(f"the program {profiled.how()}{bare}: {tail(profiled.stderr)}")
        self.judge(session, run, profiled)

    def match_bare(self, profiled: Ended, bare: Ended) -> None:
        def output(ended: Ended) -> str:
            return "\n".join(line for line in ended.stdout.splitlines() if not line.startswith("expect\t"))

        # Two runs that end alike prove nothing if both hung, or both failed before their first word.
        if profiled.status != bare.status or profiled.status is None or (bare.status and not bare.stdout):
            self.problems.append(f"the program {profiled.how()}; bare, it {bare.how()}: {tail(profiled.stderr)}")
        elif output(profiled) != output(bare):
            self.problems.append(f"it printed {tail(output(profiled), 200)!r}; bare, {tail(output(bare), 200)!r}")

    def judge(self, session: Session, run: Path, profiled: Ended) -> None:
        report = session.whyidle.report(run)
        self.comparisons = compare(profiled.stdout, report)
        if not (self.comparisons or self.problems or self.case.same_as_bare):
            self.problems.append("the program stated no answers")
        faults = report.faults(self.clock)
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
