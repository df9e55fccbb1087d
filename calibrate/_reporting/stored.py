"""Reads a results file, and refuses a malformed one, naming the key at fault."""

# No postponed annotations: msgspec evaluates them, and Python 3.9 has no `X | Y`.
import marshal
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Optional, Union

from msgspec import Meta, Struct, field

from calibrate._reporting.results import FORMAT, VERSION
from calibrate._support.files import BadFile, read_document
from calibrate._support.shapes import Figure, conform

_LARGEST_BYTES = 1 << 30

_Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Knob = Annotated[int, Meta(ge=1, le=2**63 - 1)]
_Size = Union[_Knob, dict[str, _Knob], None]


class _Host(Struct):
    cpu: str


class _Device(Struct):
    host: _Host
    runtime: dict[str, Any]
    label: Optional[str]


class _Request(Struct):
    sleep_ns: Figure = 0


class _Trial(Struct):
    trial: _Count
    phase: str
    size: _Size
    idle: bool
    outcome: str
    launch_ns: Figure
    lead_ns: Figure
    read_ns: Figure
    remaining_ns: Figure
    pending_before: bool
    # Earlier releases did not store these. See `upgrade`.
    standing: Optional[str] = None
    window_ns: Figure = 0
    delay_ns: Figure = 0
    tolerance_ns: Optional[Figure] = None
    subject_window_ns: Optional[Figure] = None
    bar_ns: Optional[Figure] = None
    request: _Request = field(default_factory=_Request)


class _Rung(Struct):
    window_ns: Figure
    trials: _Count


class _Limits(Struct):
    sized: bool = True
    in_seconds: bool = False
    fans_out: bool = False
    within_ns: Optional[Figure] = None


class _Check(Struct):
    """The keys that the commands use."""

    id: str
    test: str
    name: str
    claim: str
    gated: bool
    verdict: str
    summary: str
    notes: list[str]
    stack: Optional[str]
    cause: Optional[str]
    value: Optional[Figure]
    threshold: Optional[Figure]
    unit: Optional[str]
    advice: Optional[str]
    size: _Size
    per_task_ns: Optional[Figure]
    overhead_ns: Optional[Figure]
    margin: Optional[Figure]
    profile: str
    clean_reads: _Count
    elapsed_ns: Figure
    device: Optional[_Device]
    rank_count: _Count
    ranks: list[_Count]
    rank_settings: dict[str, str]
    deciding: list[int]
    observations: list[_Trial]
    window_ns: Optional[Figure] = None
    trials: _Count = 0
    launches: _Count = 0
    rungs: list[_Rung] = field(default_factory=list)
    limits: _Limits = field(default_factory=_Limits)

    def __post_init__(self) -> None:
        if not all(1 <= number <= len(self.observations) for number in self.deciding):
            raise ValueError("`deciding` names a trial that is not in `observations`")
        if self.cause and self.unit not in ("ns", "times") and None in (self.value, self.threshold):
            raise ValueError("`cause` needs a `value` and a `threshold` in its `unit`")


class _Run(Struct):
    checks: list[Any]
    tests: dict[Any, str]
    exit_status: Optional[int] = None


class StoredCheck:
    """A report kept as bytes. As dicts, a fleet's trials would take five times the file's size."""

    def __init__(self, report: dict[str, Any]) -> None:
        self.id, self.test, self.verdict = (
            report.get(key, "") for key in ("id", "test", "verdict")
        )
        self._packed = marshal.dumps(report)

    def report(self) -> dict[str, Any]:
        report: dict[str, Any] = marshal.loads(self._packed)
        return report


@dataclass(frozen=True)
class Results:
    checks: list[StoredCheck]
    tests: dict[str, str]
    exit_status: Optional[int] = None  # None where the run did not reach its end


def read(path: Path) -> Results:
    try:
        document = read_document(path, FORMAT, VERSION, _LARGEST_BYTES, _pack)
    except FileNotFoundError:
        raise BadFile("there is no such file") from None
    run = conform(document, _Run)
    for number, check in enumerate(run.checks, 1):
        # A check that `_pack` left alone lacks a required key, which `conform` will report.
        report = check.report() if isinstance(check, StoredCheck) else check
        conform(report, _Check, f"its check {number}")
    return Results(run.checks, run.tests, run.exit_status)


def _pack(found: dict[str, Any]) -> object:
    """Pack each report as soon as it is parsed, so that only one is ever held unpacked."""
    return StoredCheck(found) if "observations" in found and "verdict" in found else found
