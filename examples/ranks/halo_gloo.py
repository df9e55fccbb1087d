"""A halo exchange with torch.distributed, whose next step is a reduction over the field.

torchrun --nproc-per-node 2 --master-addr 127.0.0.1 -m pytest examples/ranks/halo_gloo.py
"""

import pytest
import torch
import torch.distributed as dist

import calibrate

TAG = 1
SIZE = (1, 1 << 18)
FIELD = torch.zeros(SIZE[1] * 256)


@pytest.fixture(scope="module", autouse=True)
def world():
    dist.init_process_group("gloo")
    yield
    dist.destroy_process_group()


def neighbour(offset):
    return (dist.get_rank() + offset) % dist.get_world_size()


def send(value, tag):
    return dist.isend(torch.full((64,), value), neighbour(1), tag=tag)


def receive(tag):
    halo = torch.zeros(64, dtype=torch.int64)
    return halo, dist.irecv(halo, neighbour(-1), tag=tag)


def next_step(size):
    return dist.all_reduce(FIELD[: size * 256], async_op=True)


def exchange_halos(overlap, wait):
    for trial in overlap.does_not_wait(size=SIZE, ranks=dist.group.WORLD):
        halo = torch.zeros(dist.get_world_size(), 64, dtype=torch.int64)
        previous = dist.all_gather(list(halo), torch.full((64,), trial.token), async_op=True)
        previous.wait()
        with trial.during(next_step(trial.size)):
            wait(previous)
            values = halo[neighbour(-1)].clone()
        trial.verify(values)


def test_wait_on_the_previous_step_does_not_wait(overlap):
    exchange_halos(overlap, lambda previous: previous.wait())


def test_a_barrier_is_a_violation(overlap):
    with pytest.raises(calibrate.OrderingViolation, match="on rank"):
        exchange_halos(overlap, lambda previous: dist.barrier())


def test_a_reused_tag_matches_an_old_message(overlap):
    sends = []
    with pytest.raises(calibrate.WrongResult, match="stale"):
        for trial in overlap.does_not_wait(size=SIZE, ranks=dist.group.WORLD):
            # The bug: two messages a step with one tag, of which one is received.
            sends += [send(trial.token, TAG) for _ in range(2)]
            halo, previous = receive(TAG)
            previous.wait()
            with trial.during(next_step(trial.size)):
                values = halo.clone()
            trial.verify(values)

    for _ in range(2):  # one message was left over from each of the two trials
        receive(TAG)[1].wait()
    for work in sends:
        work.wait()
