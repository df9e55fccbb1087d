"""The table of checks that ends a run."""

from __future__ import annotations

from collections import Counter
from typing import Any

from calibrate._reporting.explain import near_its_limit, size_of, title, verdict_text
from calibrate._support.text import printable, ratio, table
from calibrate._support.times import duration

_HEADER = ("verdict", "size", "margin", "clean", "profile", "time", "check")


class Summary:
    def __init__(self) -> None:
        self.verdicts: Counter[str] = Counter()
        self._rows: list[tuple[object, ...]] = []
        self._advice: list[str] = []

    def add(self, report: dict[str, Any]) -> None:
        passed = report["verdict"] == "pass"
        self.verdicts[report["verdict"]] += 1
        if passed and report["advice"]:  # pytest shows nothing else of a test that passes
            self._advice.append(printable(f"{title(report)}: {near_its_limit(report)}"))
        self._rows.append(
            (
                verdict_text(report),
                "gated" if report["gated"] else size_of(report, report["size"]),
                ratio(report["margin"] if passed else None),
                report["clean_reads"] if passed else "-",
                report["profile"],
                duration(report["elapsed_ns"]),
                title(report),
            )
        )

    def lines(self) -> list[str]:
        counts = (
            f"{n} {verdict.replace('-', ' ')}" for verdict, n in sorted(self.verdicts.items())
        )
        return [*table(_HEADER, self._rows), *self._advice, f"checks: {', '.join(counts)}"]
