"""The halo exchange with torch.distributed.

torchrun --nproc-per-node 2 --master-addr 127.0.0.1 -m pytest examples/ranks/halo_gloo.py
"""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.distributed as dist

import calibrate

PREVIOUS, NEXT = 1, 2  # tags
SIZE = (1, 1 << 20)


@pytest.fixture(scope="module", autouse=True)
def world():
    dist.init_process_group("gloo")
    yield
    dist.destroy_process_group()


@pytest.fixture
def worker():
    with ThreadPoolExecutor(1) as worker:
        yield worker


def neighbour(offset):
    return (dist.get_rank() + offset) % dist.get_world_size()


def send(value, tag):
    return dist.isend(torch.full((64,), value), neighbour(1), tag=tag)


def receive(tag):
    halo = torch.zeros(64, dtype=torch.int64)
    return halo, dist.irecv(halo, neighbour(-1), tag=tag)


def next_step(worker, size):
    """Compute on a thread and send the boundary to the right; expect the left's."""
    _, received = receive(NEXT)
    calibrate.successors.on_thread(size, worker)
    return [received, worker.submit(lambda: send(0, NEXT).wait())]


def exchange_halos(overlap, worker, synchronize):
    for trial in overlap.does_not_wait(size=SIZE, ranks=dist.group.WORLD):
        halo, previous = receive(PREVIOUS)
        send(trial.token, PREVIOUS).wait()
        previous.wait()
        with trial.during(next_step(worker, trial.size)):
            synchronize()
            values = halo.clone()
        trial.verify(values)


def test_reading_the_previous_step_does_not_wait(overlap, worker):
    exchange_halos(overlap, worker, synchronize=lambda: None)


def test_a_barrier_behind_the_step_is_a_violation(overlap, worker):
    with pytest.raises(calibrate.OrderingViolation, match="on rank"):
        exchange_halos(overlap, worker, synchronize=lambda: worker.submit(dist.barrier).result())


def test_a_reused_tag_matches_an_old_message(overlap, worker):
    sends = []
    with pytest.raises(calibrate.WrongResult, match="stale"):
        for trial in overlap.does_not_wait(size=SIZE, ranks=dist.group.WORLD):
            # The bug: two messages a step with one tag, of which one is received.
            sends += [send(trial.token, PREVIOUS) for _ in range(2)]
            halo, previous = receive(PREVIOUS)
            previous.wait()
            with trial.during(next_step(worker, trial.size)):
                values = halo.clone()
            trial.verify(values)

    for _ in range(2):  # one message was left over from each of the two trials
        receive(PREVIOUS)[1].wait()
    for work in sends:
        work.wait()
