"""The answers that a program states, as tests/planted/README.md describes them."""

import re
from dataclasses import dataclass

from .process import Failure
from .whyidle import Report, Row

TOP_ROW = "top_row"
TOLERANCES = {"time": 0.03, "share": 0.05}
LINE = re.compile(r"expect\t(\w+)\t(exact|least|most|time|share)\t(\d+)\t(\d+)\t(\*|\w+[=~].*)")


@dataclass(frozen=True)
class Expectation:
    metric: str
    kind: str
    value: int
    whole: int
    selector: str

    def takes(self, row: Row) -> bool:
        if self.selector == "*":
            return True
        pairs = (re.split("([=~])", pair, maxsplit=1) for pair in self.selector.split(","))
        return all(
            re.search(rf"^{re.escape(text)}($| \()" if sign == "=" else re.escape(text), str(row.get(field)))
            for field, sign, text in pairs
        )

    def show(self, amount: int) -> str:
        return str(amount) if self.metric.endswith(("_bytes", "_ops", "_count", "_row")) else f"{amount / 1e6:.2f}ms"


@dataclass(frozen=True)
class Comparison:
    expected: Expectation
    measured: int

    @property
    def error(self) -> float:
        """As a share of the whole; zero for the kinds that have none."""
        return (self.measured - self.expected.value) / self.expected.whole if self.expected.whole else 0

    @property
    def holds(self) -> bool:
        excess = self.measured - self.expected.value
        if self.expected.kind == "least":
            return excess >= 0
        if self.expected.kind == "most":
            return excess <= 0
        return abs(excess) <= TOLERANCES.get(self.expected.kind, 0) * self.expected.whole

    @property
    def subject(self) -> str:
        selector = re.sub("(function|operation)=", "", self.expected.selector)
        return f"{self.expected.metric} {selector}" + (" at most" if self.expected.kind == "most" else "")

    @property
    def outcome(self) -> str:
        expected = self.expected
        bound = {"least": ">=", "most": "<="}.get(expected.kind, "")
        error = f" {self.error:+.1%}" if expected.whole else ""
        return f"{bound}{expected.show(expected.value)} / {expected.show(self.measured)}{error}"


def rows(expected: Expectation, report: Report) -> list[Row]:
    return report.rows(report.json["leading_metric"] if expected.metric == TOP_ROW else expected.metric)


def compare(stdout: str, report: Report) -> list[Comparison]:
    comparisons = []
    for line in stdout.splitlines():
        if not line.startswith("expect\t"):
            continue
        if not (fields := LINE.fullmatch(line)):
            raise Failure(f"not an expectation: {line!r}")
        expected = Expectation(fields[1], fields[2], int(fields[3]), int(fields[4]), fields[5])
        if expected.metric == TOP_ROW:
            measured = sum(expected.takes(row) for row in rows(expected, report)[:1])
        else:
            measured = sum(row["value"] for row in rows(expected, report) if expected.takes(row))
        comparisons.append(Comparison(expected, measured))
    return comparisons


def largest_rows(expected: Expectation, report: Report) -> str:
    """Where a metric went, for when it is not where it was expected."""
    described = []
    for row in rows(expected, report)[:4]:
        names = [str(row[field])[:40] for field in ("function", "line", "operation", "remark") if row.get(field)]
        described.append(f"{':'.join(names)} {expected.show(row['value'])}")
    return f"top {expected.metric}: {'; '.join(described) or 'nothing'}"
