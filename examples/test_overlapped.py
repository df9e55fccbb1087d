"""An allocator must not reuse a block that running work still holds."""

import pytest

import calibrate


class Allocator:
    def __init__(self, *, checks_use):
        self.freed, self.checks_use = [], checks_use

    def free(self, block, last_use):
        self.freed.append((block, last_use))

    def allocate(self):
        if self.freed and (self.freed[-1][1].done() or not self.checks_use):
            return self.freed.pop()[0]
        return bytearray(64)


def allocate_beside_work(overlap, allocator):
    for trial in overlap.does_not_wait(size=(1, 1 << 20)):
        held, work = allocator.allocate(), calibrate.successors.on_thread(trial.size)
        allocator.free(held, work)
        with trial.during(work):
            block = allocator.allocate()
        if trial.overlapped:
            assert block is not held, "reused in flight"


def test_a_block_in_use_is_not_reused(overlap):
    allocate_beside_work(overlap, Allocator(checks_use=True))


@pytest.mark.xfail(raises=AssertionError, strict=True, reason="the negative control")
def test_an_allocator_that_does_not_check_is_caught(overlap):
    allocate_beside_work(overlap, Allocator(checks_use=False))
