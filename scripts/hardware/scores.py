"""Figures beside their targets, and the tally of a run of scripts/bench."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from .session import Session

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Median:
    """With a confidence interval that assumes no distribution. Under six values, that is merely their range."""

    value: float
    low: float
    high: float

    @staticmethod
    def of(values: Sequence[float]) -> "Median":
        ordered, count = sorted(values), len(values)
        # The number of values below the true median is binomial.
        outside, ways = 0, 1 + count
        while ways / 2**count <= (1 - CONFIDENCE) / 2:
            outside += 1
            ways += math.comb(count, outside + 1)
        return Median(statistics.median(ordered), ordered[outside], ordered[-1 - outside])

    def widened(self, by: float) -> "Median":
        return Median(self.value, self.low - by, self.high + by)

    def as_percent(self) -> str:
        return f"{self.value:+.1%} [{self.low * 100:+.1f}, {self.high * 100:+.1f}]"


@dataclass
class Scores:
    session: Session
    verdicts: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)

    def judge(self, figure: str, target: str, met: bool, sure: bool = True) -> None:
        verdict = ("met" if met else "MISSED") + ("" if sure else "?")
        self.verdicts[verdict] += 1
        self.session.say(f"  {figure}; target {target}: {verdict}")

    def judge_median(self, figure: str, target: str, median: Median, most: float) -> None:
        self.judge(figure, target, median.value <= most, sure=not median.low <= most < median.high)

    def fail(self, problem: str) -> None:
        self.problems.append(problem)
        self.session.say(f"  FAIL {problem}")

    def tally(self) -> str:
        counts = [f"{count} {verdict}" for verdict, count in sorted(self.verdicts.items())]
        return ", ".join([*counts, f"{len(self.problems)} failed to be measured"])
