"""What one rank saw in one trial. Each way of measuring has a record of its own."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

BEFORE_READ, DURING_READ = "before-read", "during-read"


@dataclass(frozen=True)
class Measurement:
    set_up_ns: int = 0  # from the trial's start until timing began; for a read, the launch too
    queued_ns: int | None = None  # the suspect's time spent waiting for a core; None if unknown
    stolen_ns: int = 0  # the most that a hypervisor took from one core while the suspect ran
    launches: int = 1  # how often the user's work was set going
    done_ns: int = 0  # with a handle of the user's functions, how long the first `done` took...
    wait_ns: int = 0  # ...and how long `wait` took once `done` was true
    has_waiter: bool = False  # `done` was answered by a thread of ours, which ran the user's wait
    stack: str = ""
    stack_caught: bool = False  # if not, `stack` is only the line that took the measurement
    remark: str = ""  # for the report, if this trial is among those that decide
    stand_ins: tuple[Measurement, ...] = ()  # of the stand-ins that followed in the same turn

    @property
    def span_ns(self) -> int:
        """From the trial's start to the end of its work."""
        raise NotImplementedError

    def encode(self) -> dict[str, Any]:
        """In JSON's types, without the fields that are at their defaults."""
        kind = type(self)  # a dataclass keeps its defaults as class attributes
        changed = {key: value for key, value in vars(self).items() if value != getattr(kind, key)}
        if self.stand_ins:
            changed["stand_ins"] = [each.encode() for each in self.stand_ins]
        return {"kind": kind.__name__, **changed}

    @staticmethod
    def decode(data: Mapping[str, Any]) -> Measurement:
        fields = {key: data[key] for key in data if key != "kind"}
        fields["stand_ins"] = tuple(map(Measurement.decode, data.get("stand_ins", ())))
        return _KINDS[data["kind"]](**fields)


@dataclass(frozen=True)
class Read(Measurement):
    """A read beside a successor. Of repeated reads, the slowest."""

    lead_ns: int = 0
    read_ns: int = 0
    remaining_ns: int = 0
    pending_before: bool = False
    pending_after: bool = False
    overslept_ns: int = 0  # how late the sleep before the first read ended
    drained_ns: int = 0  # in an idle trial, how long the successor ran before the read
    gate_forced: str = ""  # BEFORE_READ or DURING_READ, if the deadline opened the gate
    in_process: bool = False  # this process timed the read, and not a probe
    times_blocked: int = 0  # how often the reading thread went to sleep...
    times_preempted: int = 0  # ...and how often it lost or yielded its core while ready to run
    cpu_ns: int = 0  # the reading thread's own
    work_queued_ns: int = 0  # how long a thread of the work waited for a core during the read...
    work_queued_share: float = 0.0  # ...and the largest share of the window that one waited
    drain_queued_ns: int = 0  # how long we or the work waited for a core after the read
    reads: int = 0  # if they were repeated, how many overlapped the successor...
    typical_ns: int = 0  # ...their median...
    reading_ns: int = 0  # ...and their sum

    @property
    def span_ns(self) -> int:
        return self.set_up_ns + self.drained_ns + self.lead_ns + self.read_ns + self.remaining_ns


def may_have_polled(queued_ns: int | None, times_blocked: int) -> bool:
    """Whether a read may have spun or polled, in which case its queueing excuses nothing.

    Such a wait keeps losing its core, while a read that blocks sleeps only once or twice.
    """
    return bool(queued_ns) and times_blocked not in (1, 2)  # on a lock, and then on the GIL


@dataclass(frozen=True)
class Launch(Measurement):
    """A call that launches work."""

    call_ns: int = 0
    remaining_ns: int = 0
    pending_after: bool = False
    overslept_ns: int = 0  # how late the sleep after the call ended, if there was one
    gate_forced: str = ""  # as for a read

    @property
    def span_ns(self) -> int:
        return self.set_up_ns + self.call_ns + self.remaining_ns


@dataclass(frozen=True)
class Beats(Measurement):
    """A call beside a heartbeat. `queued_ns` is the heartbeat's, in its longest gap."""

    call_ns: int = 0
    call_queued_ns: int = 0  # the part of the call spent waiting for a core
    cpu_ns: int = 0  # the whole process's, during the call
    gap_ns: int = 0
    gap_began_ns: int = 0  # from the start of the call
    holder_queued_ns: int = 0  # how long the GIL's possible holder waited for a core in the gap
    absent_ns: int = 0  # the longest gap of all, even if the run queue explains it
    can_be_held: bool = True  # false for the GIL of a Python that has none

    @property
    def span_ns(self) -> int:
        return self.set_up_ns + self.call_ns


@dataclass(frozen=True)
class TimedCall(Measurement):
    """A call that was given `Trial.seconds`, or its stand-in. `queued_ns` is the caller's."""

    lead_ns: int = 0
    call_ns: int = 0
    cpu_ns: int = 0  # the whole process's, during the call
    others_queued_ns: int = 0  # the longest that any other thread waited for a core
    results: int = 0  # how many it returned, if it returned a list or a tuple
    # The rest are measured only after a call that seems slow.
    children_cpu_ns: int = 0  # what this process's children spent on the call
    servers_cpu_ns: int = 0  # what other processes spent, which only seem to serve the call
    crowding: float = 0.0  # how long computing has to wait for a core, for each unit of CPU time

    @property
    def span_ns(self) -> int:
        return self.set_up_ns + self.lead_ns + self.call_ns


@dataclass(frozen=True)
class Pair(Measurement):
    """Two activities. A run that was not made is 0. `queued_ns` is all threads', in `both_ns`.

    Of `Trial.at_once`'s functions, the two are the quickest and the slowest, and "both" is all.
    """

    cold_ns: int = 0  # both, the first time
    first_ns: int = 0
    second_ns: int = 0
    both_ns: int = 0
    alone_queued_ns: int = 0  # all threads', in the two runs alone
    functions: int = 0  # how many were given to `at_once`...
    on_time: int = 0  # ...and how many of them ended within the tolerance
    others_ns: int = 0  # in a run of each alone, the time of all but those two

    @property
    def shorter_ns(self) -> int:
        return min(self.first_ns, self.second_ns)

    @property
    def longer_ns(self) -> int:
        return max(self.first_ns, self.second_ns)

    @property
    def span_ns(self) -> int:
        runs = self.cold_ns + self.first_ns + self.second_ns + self.both_ns
        return self.set_up_ns + runs + self.others_ns


_KINDS: dict[str, type[Measurement]] = {
    kind.__name__: kind for kind in (Read, Launch, Beats, TimedCall, Pair)
}
