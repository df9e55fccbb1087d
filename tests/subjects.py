"""A subject of each claim, on one of `hosts.py`. A unit of size takes about a microsecond.

Each is correct but in a share `faulty` of its windows. Correct code has its own small delays, which
give the host's stalls something to hit.
"""

import math
import random
from dataclasses import replace
from statistics import median_low

from calibrate._check.rules import options_for
from calibrate._model.measurements import DURING_READ, Beats, Launch, Pair, Read, TimedCall
from calibrate._model.request import BOTH, BOTH_REVERSED, COLD, EACH, FIRST, SECOND
from tests.engine.harness import drive
from tests.model import MS, US, S

READ = 10 * US


class Subject:
    claim = "does-not-wait"
    gated = False
    unit = US
    from_dose = 0  # a shorter one is never faulty

    def __init__(self, host, seed=0, faulty=0.0, latency=0, **settings):
        self.host, self.random = host, random.Random(f"subject {seed}")
        self.faulty, self.latency, self.sized = faulty, latency, not self.gated
        self.contention = self.random.choice([0, 0, 2 * MS])
        vars(self).update(settings)

    def check(self, **limits):
        return drive(self.answer, self.claim, gated=self.gated, **{"sized": self.sized} | limits)

    def answer(self, request):
        set_up = self.host.compute(self.about(30 * US))
        is_faulty = self.random.random() < self.faulty and self.dose(request) >= self.from_dose
        return self.measure(request, set_up, is_faulty)

    def dose(self, request):
        """As the time that it buys."""
        return request.hold_ns or request.size[0] * self.unit

    def about(self, median):
        return median * self.random.lognormvariate(0, 0.05)

    def work(self, request):
        return self.about(50 * US + request.size[0] * US)


class SingleRead(Subject):
    """Timed as `during` times it."""

    def waits(self, is_faulty):
        return is_faulty

    def measure(self, request, set_up, is_faulty):
        host, launched = self.host, self.host.now
        started = launched + self.latency
        end = started + self.work(request)
        drained = host.sleep(end - launched) if request.idle else 0
        lead = host.sleep(request.lead_ns)
        if request.hold_ns:
            end = host.now + request.hold_ns
        before, began = host.now < end, host.now
        may_wait = host.now >= started or self.claim == "waits" or self.gated
        took, extra = self.read(request, end, may_wait and self.waits(is_faulty))
        after, ended = host.now < end, host.now
        forced = DURING_READ if request.hold_ns and not after else ""
        host.sleep(self.work(request) if request.hold_ns else max(0, end - host.now))
        host.compute(2 * US)
        figures = {"lead_ns": lead, "read_ns": took, "remaining_ns": round(host.now - ended)}
        figures |= {"pending_before": before, "pending_after": after}
        if extra:  # of repeated reads, the slowest
            at = extra.pop("at")
            figures |= {"lead_ns": round(lead + at - began), "pending_after": at + took < end}
            figures |= {"remaining_ns": round(host.now - at - took), **extra}
        return Read(
            set_up_ns=set_up,
            queued_ns=host.queued,
            overslept_ns=lead - request.lead_ns,
            drained_ns=drained,
            gate_forced=forced,
            in_process=True,
            **figures,
        )

    def read(self, request, end, waits):
        host, began = self.host, self.host.now
        left = max(0, end - began)
        host.sleep(left if waits else 0)
        host.compute(self.about(READ) + min(left, self.contention) * (not waits))
        return round(host.now - began), {}


class CachedReads(SingleRead):
    """Timed as `throughout` times it. A cache answers all but a window's first read."""

    def read(self, request, end, waits):
        host, reads = self.host, []
        step = max(0, request.window_ns - request.lead_ns) / request.reads * (not request.idle)
        while True:
            at = host.now
            took = host.compute(US) if reads else super().read(request, end, waits)[0]
            reads.append((took, at, request.idle or host.now < end))
            host.sleep(step * (host.now < end))
            if len(reads) == request.reads or not (request.idle or host.now < end):
                break
        times = [each[0] for each in reads]
        took, at, _ = max(reads)
        counts = {"reads": sum(each[2] for each in reads), "reading_ns": sum(times)}
        return took, {"at": at, "typical_ns": max(1, median_low(times)), **counts}


class Synchronize(SingleRead):
    claim = "waits"

    def waits(self, is_faulty):
        return not is_faulty


class Call(Subject):
    """A faulty one does `share` of the work itself."""

    claim, share = "returns-early", 1.0

    def measure(self, request, set_up, is_faulty):
        host, began, work = self.host, self.host.now, self.work(request)
        end = began + (request.hold_ns or work + self.latency)
        host.sleep((request.hold_ns or self.share * work) * is_faulty)
        host.compute(self.about(30 * US + self.contention))
        ended, overslept = host.now, host.sleep(request.lead_ns) - request.lead_ns
        pending = (ended if request.hold_ns else host.now) < end
        host.sleep(work if request.hold_ns else max(0, end - host.now))
        return Launch(
            set_up_ns=set_up,
            queued_ns=host.queued,
            call_ns=round(ended - began),
            remaining_ns=round(host.now - ended),
            pending_after=pending,
            overslept_ns=overslept,
            gate_forced=DURING_READ if request.hold_ns and not pending else "",
        )


class Heartbeat(Subject):
    """A faulty one stops the heartbeat for `share` of its work and for `stall`.

    The heartbeat sees nothing finer than `blur`, and is never later than `tick`.
    """

    claim, share, stall, blur, tick = "releases-gil", 0.5, 0, 0, 0

    def measure(self, request, set_up, is_faulty):
        host, work = self.host, self.work(request)
        held = (self.share * work + self.stall) * is_faulty
        if request.is_stand_in:
            held, took = request.planted_ns, max(request.sleep_ns, request.planted_ns + 2 * MS)
        else:
            took = self.latency + work + self.stall * is_faulty
        call = host.sleep(took)
        gap = max(held * (held > self.blur), host.longest_stall, self.tick, self.about(80 * US))
        return Beats(set_up, host.queued, call_ns=max(call, round(gap)), gap_ns=round(gap))


class LoopStall(Heartbeat):
    """With no size: a call of 20 ms, and a block of 25 ms."""

    claim, share, stall = "does-not-block-loop", 0, 25 * MS

    def __init__(self, *arguments, **settings):
        super().__init__(*arguments, **{"latency": 20 * MS, "sized": False} | settings)

    def check(self, **limits):
        return super().check(largest=1, **limits)


class Activities(Subject):
    """A faulty pair takes turns for `share` of its work. The first run pays `cold` more."""

    claim, share, cold, noise = "runs-concurrently", 1.0, 0, 0.05

    def measure(self, request, set_up, is_faulty):
        took = {}
        for name in request.runs:
            noise = (self.random.lognormvariate(0, self.noise) for _ in "12")
            first, second = (self.work(request) * each for each in noise)
            both = max(first, second) + self.share * min(first, second) * is_faulty
            work = {FIRST: first, SECOND: second}.get(name, both) + self.cold * (not took)
            took[BOTH if name == BOTH_REVERSED else name] = self.host.sleep(self.latency + work)
        return _pair(set_up, self.host, took)


def _pair(set_up, host, took, **more):
    runs = {f"{name}_ns": took.get(name, 0) for name in (COLD, FIRST, SECOND, BOTH)}
    return Pair(set_up, host.queued, **runs, **more)


class InSeconds(Subject):
    """Its size is `trial.seconds`, in milliseconds."""

    unit, varies, set_up, results = MS, 0, 0, 0

    def check(self, seconds=None, **limits):
        """Its range is the one that a check with these keywords would have."""
        keywords = {"seconds": seconds} if seconds else {}
        if "max_window_ns" in limits:
            keywords["max_window"] = limits["max_window_ns"] / S
        if "within_ns" in limits:
            keywords["within"] = limits["within_ns"] / S
        chosen = options_for(self.claim, keywords).limits(calibrate_only=False)
        self.unit = chosen.unit_ns
        names = ("in_seconds", "unit_ns", "most_ns", "stretch", "max_window_ns", "time_limit_ns")
        sizes = {"smallest": chosen.smallest[0], "largest": chosen.largest[0]}
        return super().check(**{name: getattr(chosen, name) for name in names} | sizes | limits)

    def cost(self):
        """What the call takes by itself: `latency`, and up to `varies` more."""
        return self.latency + (self.varies and self.random.uniform(0, self.varies))

    def measure(self, request, set_up, is_faulty):
        host, seconds = self.host, request.size[0] * self.unit
        if self.set_up and not request.is_stand_in:
            set_up += host.sleep(self.set_up * self.random.uniform(0.5, 1.5))
        lead = host.sleep(request.lead_ns)
        began, cpu = host.now, request.planted_ns + 50 * US
        if request.is_stand_in:
            host.compute(request.planted_ns)
            host.sleep(request.sleep_ns)
        else:
            cpu = self.call(seconds, lead, is_faulty)
        took = round(host.now - began)
        return TimedCall(
            set_up_ns=set_up,
            queued_ns=host.queued,
            stack_caught=bool(request.witness_ns),
            lead_ns=lead,
            call_ns=took,
            cpu_ns=self.counted(cpu, took),
            results=self.results,
        )

    def counted(self, cpu, wall):
        return round(cpu)


class Stop(InSeconds):
    """A faulty one sits out `share` of the delay, up to `cap`. That begins after `start`."""

    claim, share, start, cap = "is-prompt", 1.0, 0, math.inf

    def call(self, seconds, lead, is_faulty):
        left = max(0, self.start + seconds - lead) * (lead >= self.start)
        self.host.sleep(min(self.cap, self.share * left) * is_faulty)
        return self.host.compute(self.about(100 * US + self.contention + self.cost()))


class BoundedStop(Stop):
    def check(self, **limits):
        return super().check(**{"within_ns": 15 * MS} | limits)


class Ping(Stop):
    """There is no delay to inject. A faulty one stalls for 40 ms."""

    def check(self, **limits):
        return Subject.check(self, **{"within_ns": 15 * MS, "sized": False, "largest": 1} | limits)

    def dose(self, request):
        return math.inf

    def call(self, seconds, lead, is_faulty):
        self.host.sleep(40 * MS * is_faulty)
        return super().call(0, 0, False)


class Map(InSeconds):
    """One call starts `results` delays. Faulty ones have only `slots` to run in.

    Its own cost adds to their time, unless it `overlaps`. With a `pause` it polls, and backs off.
    """

    claim, results, slots, overlaps = "runs-concurrently", 6, 5, False
    pause, jitter = 0, 0

    def check(self, **limits):
        return super().check(fans_out=True, **limits)

    def call(self, seconds, lead, is_faulty):
        turns = math.ceil(self.results / self.slots) if is_faulty else 1
        self.host.compute(self.about(self.results * 30 * US))
        end = self.host.now + (max if self.overlaps else sum)((turns * seconds, self.cost()))
        pause = self.pause or end - self.host.now
        while self.host.now < end - 1:
            self.host.sleep(pause * self.random.uniform(1 - self.jitter, 1))
            pause *= 2
        return 50 * US


class Timeout(InSeconds):
    """A faulty one takes `factor` of its timeout, but at most `cap`, or `extra` more.

    Timers end on a `tick`.
    """

    claim, factor, cap, extra, tick = "times-out", 2.0, math.inf, math.inf, 1

    def call(self, seconds, lead, is_faulty):
        timeout = (
            min(self.cap, self.factor * seconds, seconds + self.extra) if is_faulty else seconds
        )
        rounding = self.random.random() * self.tick
        self.host.sleep(timeout + rounding + self.about(80 * US + self.cost()))
        return 50 * US


class Poll(InSeconds):
    """A timeout that is polled. A faulty one doubles its `pause` each time, as a back-off does."""

    claim, pause, slack, is_clipped = "times-out", 1 * MS, 80 * US, False

    def call(self, seconds, lead, is_faulty):
        end, pause = self.host.now + seconds, self.pause
        while self.host.now < end:
            self.host.sleep((min(pause, seconds) if self.is_clipped else pause) + self.slack)
            pause *= 1 + is_faulty
        return 50 * US


class Spawn(InSeconds):
    """A timeout in a child process, whose start costs `latency` and whose end is polled for.

    A faulty one takes `factor` of its timeout, and then sleeps for `extra`.
    """

    claim, pause, factor, extra = "times-out", 100 * MS, 1.0, 0
    crowding = 0  # as in `TimedCall`

    def measure(self, request, set_up, is_faulty):
        seen = super().measure(request, set_up, is_faulty)
        if request.is_stand_in:
            return seen
        return replace(seen, children_cpu_ns=round(self._cpu), crowding=self._on_some_core())

    def call(self, seconds, lead, is_faulty):
        self._cpu = self.latency * self.random.lognormvariate(0, 0.12)
        took = self._cpu * (1 + self._on_some_core())
        took += self.factor * seconds + self.extra if is_faulty else seconds
        self.host.sleep(math.ceil(took / self.pause) * self.pause + self.about(4 * MS))
        return 50 * US

    def _on_some_core(self):
        return self.crowding * self.random.uniform(0.8, 1.2)


class Wait(InSeconds):
    """A faulty one spins for `share` of it from `start`, up to `cap`. CPU time has a `tick`."""

    claim, share, start, cap, tick, bystander = "does-not-spin", 1.0, 0, math.inf, 1, 0

    def call(self, seconds, lead, is_faulty):
        self.host.sleep(seconds)
        own = self.about(40 * US + self.cost())
        self.host.compute(own)
        return own + min(self.cap, self.share * max(0, seconds - self.start)) * is_faulty

    def counted(self, cpu, wall):
        return int((cpu + self.bystander * wall) / self.tick + self.random.random()) * self.tick


class Jobs(InSeconds):
    """Each of `count` costs `each` in turn. Faulty ones have only `slots` to run in.

    Their lengths are drawn from within `spread` of the dose.
    """

    claim, count, slots, each, spread = "runs-concurrently", 6, 5, 30 * US, 0

    def measure(self, request, set_up, is_faulty):
        slots, took, others = self.slots if is_faulty else self.count, {}, []
        for name in request.runs:
            if name == EACH:
                alone = sorted(self.run(request, 1, slots) for _ in range(request.reads))
                took[FIRST], *others, took[SECOND] = alone
            else:
                ran = self.run(request, 1 if name in (FIRST, SECOND) else self.count, slots)
                took[BOTH if name == BOTH_REVERSED else name] = ran
        counts = {"functions": self.count, "on_time": slots}
        return _pair(set_up, self.host, took, others_ns=sum(others), **counts)

    def run(self, request, count, slots):
        longest = 1 + max(self.random.uniform(-self.spread, self.spread) for _ in range(count))
        work = math.ceil(count / slots) * longest * request.size[0] * self.unit + self.latency
        return self.host.compute(self.about(count * self.each)) + self.host.sleep(work)


def _gated(kind):
    return type(f"Gated{kind.__name__}", (kind,), {"gated": True})


SUBJECTS = {
    "does_not_wait": SingleRead,
    "does_not_wait, cached": CachedReads,
    "waits": Synchronize,
    "returns_early": Call,
    "releases_gil": Heartbeat,
    "does_not_block_loop": LoopStall,
    "runs_concurrently": Activities,
    "runs_concurrently, at once": Jobs,
    "runs_concurrently, one call": Map,
    "is_prompt": Stop,
    "is_prompt, within": BoundedStop,
    "is_prompt, no delay": Ping,
    "times_out": Timeout,
    "does_not_spin": Wait,
    "does_not_wait, gated": _gated(SingleRead),
    "waits, gated": _gated(Synchronize),
    "returns_early, gated": _gated(Call),
}
