"""Hosts that stop the whole process now and then, in virtual time. Times are nanoseconds."""

import math
import random

from tests.model import MS

STALLS = (3 * MS, 15 * MS, 120 * MS, 250 * MS)


class Host:
    """Never stalls. Its subclasses say when the next stall begins."""

    def __init__(self, seed=0):
        self.random = random.Random(f"host {seed}")
        self.stall = self.random.choice(STALLS)
        # The kernel's accounts are missing, or do not see the stall, as under a hypervisor.
        self.queued = self.random.choice([None, 0])
        self.now = self.longest_stall = 0.0
        self._next = self.random.random() * self.between()

    def between(self):
        return math.inf

    def length(self):
        return self.stall

    def compute(self, duration):
        """How long it takes, since no stall counts towards it."""
        began, self.longest_stall = self.now, 0.0
        while self.now + duration > self._next:
            duration -= max(0, self._next - self.now)
            self._sit_out()
        self.now += duration
        return round(self.now - began)

    def sleep(self, duration):
        """The same for a sleep, or a wait for a device. Only a stall at its end makes it late."""
        began, self.longest_stall = self.now, 0.0
        while self._next < began + duration:
            self._sit_out()
        self.now = max(self.now, began + duration)
        return round(self.now - began)

    def _sit_out(self):
        length = self.length()
        self.now = max(self.now, self._next) + length
        self.longest_stall = max(self.longest_stall, length)
        self._next = self.now + self.between()


class Independent(Host):
    """Stalls of varied length take about an eighth of the time."""

    def between(self):
        return self.random.expovariate(1 / (8 * self.stall))

    def length(self):
        return self.stall * self.random.lognormvariate(0, 0.4)


class Periodic(Host):
    """As a CPU quota, or another thread's timer."""

    def between(self):
        return 85 / 15 * self.stall


class Bursts(Host):
    """Eight to twelve stalls, with a few microseconds between them, after a long calm."""

    _left = 0

    def between(self):
        self._left -= 1
        if self._left > 0:
            return self.random.expovariate(1 / 10_000)
        self._left = self.random.randint(8, 12)
        # The first comes early, since a quick check would otherwise never meet one.
        return self.random.expovariate(1 / (80 * self.stall if self.now else 30 * MS))


STALLING = {"independent": Independent, "periodic": Periodic, "bursts": Bursts}
