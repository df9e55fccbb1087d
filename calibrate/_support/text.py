"""Figures and other people's text, made fit to print."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby


def printable(text: object, limit: int | None = None) -> str:
    """One line in which control characters are shown, not obeyed."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
    return shown if limit is None or len(shown) <= limit else shown[: limit - 3] + "..."


def ratio(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.0f}x" if value >= 10 else f"{value:.2g}x"


def size_text(size: int | Mapping[str, int] | None) -> str:
    if isinstance(size, Mapping):
        return printable(",".join(f"{knob}={value}" for knob, value in size.items()))
    return "-" if size is None else str(size)


def rank_list(ranks: Iterable[int]) -> str:
    """`rank 3`, or `ranks 0-2,5`."""
    ordered = sorted(ranks)
    spans = []
    for _, pairs in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]):
        run = [rank for _, rank in pairs]
        spans.append(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]))
    return ("rank " if len(ordered) == 1 else "ranks ") + ",".join(spans)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [list(header), *([printable(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def warn(message: str) -> None:
    """Warn of a problem that costs time, but cannot change a verdict."""
    warnings.warn(f"calibrate: {printable(message)}", UserWarning, stacklevel=2)
