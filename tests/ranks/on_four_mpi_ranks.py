"""Run under `mpiexec -n 4`. The devices are modelled; the agreement is real."""

import time

import numpy as np
import pytest
from mpi4py import MPI

import calibrate
from calibrate._ranks.mpi import MpiChannel
from calibrate._runtimes import adapt
from tests.model import KNOBS, US, Device, shapes

WORLD = MPI.COMM_WORLD
RANK = WORLD.rank
SIZE = (1, 1 << 22)


def same_everywhere(value):
    return WORLD.allgather(value) == [value] * WORLD.size


def test_ranks_agree_whatever_their_caches_hold(overlap, tmp_path_factory):
    kept = tmp_path_factory.mktemp("kept")
    for profile in ("miss", "hit"):
        cache = kept if RANK % 2 == 0 else tmp_path_factory.mktemp("empty")
        device, seen = (
            Device(RANK, per_task=(4 - RANK) * US, read=100 * US * (RANK == 1) + 9 * US),
            [],
        )
        check = overlap.does_not_wait("loop", size=SIZE, ranks=WORLD, cache=cache)
        for trial in check:
            seen.append((trial.size, trial.token, trial.idle))
            trial.record(**device.answer(trial.size, trial.idle, trial.lead_ns))
        assert same_everywhere((seen, check.report.to_dict()))
        assert check.report.profile == profile
        assert check.report.size * US >= 10 * 100 * US


def test_a_violation_names_its_ranks_and_their_settings(overlap, monkeypatch):
    if RANK < 3:
        monkeypatch.setenv("NCCL_ALGO", "Ring")
    with pytest.raises(calibrate.OrderingViolation, match="on ranks 1,3:") as caught:
        Device(RANK, waits=RANK % 2).feed(overlap.does_not_wait(size=SIZE, ranks=WORLD))
    assert "NCCL_ALGO: ranks 0-2 Ring, rank 3 unset" in str(caught.value)


def test_two_collectives_a_trial(overlap, monkeypatch):
    calls, gather = [], MpiChannel.gather
    monkeypatch.setattr(MpiChannel, "gather", lambda *given: calls.append(1) or gather(*given))
    device, counts = Device(RANK), []
    for trial in overlap.does_not_wait(size=SIZE, ranks=WORLD):
        counts.append(len(calls))
        trial.record(**device.answer(trial.size, trial.idle, trial.lead_ns))
    # The first trial's exchange also carries the devices' identities.
    assert set(np.diff(counts[1:])) == {2}


def test_several_knobs_are_searched_once_for_all(overlap):
    device = Device(RANK, shape=shapes()["ring"])
    device.feed(overlap.does_not_wait(size=KNOBS, ranks=WORLD))
    assert same_everywhere(device.sizes)


def test_one_ranks_wrong_result_is_every_ranks(overlap):
    device = Device(RANK)
    with pytest.raises(calibrate.WrongResult, match="on rank 2"):
        for trial in overlap.does_not_wait(size=SIZE, ranks=WORLD):
            trial.record(**device.answer(trial.size, trial.idle, trial.lead_ns))
            trial.verify(0 if RANK == 2 else trial.token)
            WORLD.Barrier()


def test_a_rank_that_raises_is_named():
    expected = KeyError if RANK == 2 else RuntimeError
    with pytest.raises(expected, match="mine" if RANK == 2 else r"rank 2 \(KeyError: 'mine'"):
        for trial in calibrate.does_not_wait("loop", size=SIZE, ranks=WORLD):
            with trial.during(calibrate.successors.on_thread(trial.size)):
                if RANK == 2 and trial.idle:
                    raise KeyError("mine")


def test_different_keywords_are_refused():
    with pytest.raises(calibrate.UsageError, match="rank 3 and rank 0 differ"):
        Device().feed(calibrate.waits("loop", size=(1, 8 + (RANK == 3)), ranks=WORLD))


def test_a_lower_case_irecv_keeps_its_message_and_other_requests_are_completed():
    ahead, behind = (RANK + 1) % WORLD.size, (RANK - 1) % WORLD.size
    message = WORLD.irecv(source=behind, tag=1)
    others = [
        WORLD.isend({"from": RANK}, ahead, tag=1),
        WORLD.Irecv(np.zeros(1), behind, tag=2),
        WORLD.Isend(np.ones(1), ahead, tag=2),
    ]
    handle = adapt([message, others], None, None, None)
    while not handle.done():
        time.sleep(0.001)
    handle.wait()
    assert message.wait() == {"from": behind}
    assert others == [MPI.REQUEST_NULL] * 3


def test_nothing_is_left_behind_and_no_message_is_taken(overlap):
    def next_communicator():
        duplicate = WORLD.Dup()
        handle = duplicate.py2f()
        duplicate.Free()
        return handle

    before, users = next_communicator(), WORLD.Irecv(np.zeros(9999), MPI.ANY_SOURCE, MPI.ANY_TAG)
    Device(RANK).feed(overlap.does_not_wait(size=SIZE, ranks=WORLD))
    assert not users.Test()
    users.Cancel()
    users.Wait()
    assert not WORLD.Iprobe()
    assert next_communicator() == before


def test_a_timeout_that_one_rank_doubles_names_that_rank(overlap):
    with pytest.raises(calibrate.OrderingViolation, match="on rank 2: The call ends late"):
        for trial in overlap.times_out(ranks=WORLD):
            trial.call(time.sleep, trial.seconds * (1 + (RANK == 2)))
