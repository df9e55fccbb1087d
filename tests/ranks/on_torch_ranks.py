"""Run under torchrun."""

from datetime import timedelta

import pytest
import torch
import torch.distributed as dist

import calibrate
from calibrate._runtimes import adapt
from tests.model import Device

SIZE = (1, 1 << 22)
PATIENCE = timedelta(seconds=60)


@pytest.fixture(scope="module", autouse=True)
def world():
    dist.init_process_group("gloo")
    yield
    dist.destroy_process_group()


def test_gloo_checks_follow_each_other_in_any_group(overlap):
    rank, alone = dist.get_rank(), dist.new_group([1])
    if rank == 1:
        Device().feed(overlap.does_not_wait(size=SIZE, ranks=alone))
    with pytest.raises(calibrate.OrderingViolation, match="on rank 1:"):
        Device(waits=rank).feed(overlap.does_not_wait(size=SIZE, ranks=dist.group.WORLD))


def test_gloo_names_a_rank_that_raises():
    rank = dist.get_rank()
    with pytest.raises(KeyError if rank else RuntimeError, match="mine" if rank else "rank 1"):
        for trial in calibrate.does_not_wait("loop", size=SIZE, ranks=dist.group.WORLD):
            if rank:
                raise KeyError("mine")
            trial.record(**Device().answer(1))


def test_gloo_irecv_is_a_handle_though_its_flag_needs_a_wait(overlap):
    peer = 1 - dist.get_rank()
    for trial in overlap.does_not_wait(size=SIZE, ranks=dist.group.WORLD):
        received = dist.irecv(torch.zeros(1), peer)
        computed = calibrate.successors.on_thread(trial.size)
        computed.add_done_callback(lambda _: dist.send(torch.zeros(1), peer))
        with trial.during(received):
            pass
        calibrate.successors.on_thread(1).result()


@pytest.mark.parametrize("waited_before", [False, True])
def test_gloo_requests_can_still_be_waited_for(waited_before):
    peer, value = 1 - dist.get_rank(), torch.zeros(1)
    requests = [dist.irecv(value, peer), dist.isend(torch.ones(1), peer)]
    if waited_before:
        assert all(request.wait(PATIENCE) for request in requests)
    handles = [adapt(requests, None, None, None) for _ in range(2)]
    for _ in range(2):
        assert all(request.wait(timeout=PATIENCE) for request in requests)
    assert all(handle.done() for handle in handles)
    assert value == 1
    assert dist.barrier(async_op=True).wait()


def test_gloo_keeps_the_timeout_of_a_wait():
    peer = 1 - dist.get_rank()
    request = dist.irecv(torch.zeros(1), peer)
    adapt(request, None, None, None)
    with pytest.raises(RuntimeError, match="Timed out"):
        request.wait(timedelta(milliseconds=1))
    dist.barrier()
    dist.send(torch.ones(1), peer)
    assert request.wait()


def test_nccl(overlap):
    torch.cuda.set_device(dist.get_rank())
    group, side = dist.new_group(backend="nccl"), torch.cuda.Stream()
    result, field = torch.zeros(1, device="cuda"), torch.zeros(1024, device="cuda")

    def read_beside_a_collective(stream):
        for trial in overlap.does_not_wait(size=SIZE, ranks=group):
            result.fill_(trial.token)
            torch.cuda.synchronize()
            calibrate.successors.on_torch(trial.size)
            reduced = dist.all_reduce(field, group=group, async_op=True)
            with trial.during(reduced), torch.cuda.stream(stream):
                value = result.item()
            trial.verify(value)

    read_beside_a_collective(side)
    with pytest.raises(calibrate.OrderingViolation):
        read_beside_a_collective(torch.cuda.current_stream())
