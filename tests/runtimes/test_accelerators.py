"""Each claim and its negative control, on every device runtime. MLX and wgpu run on a CPU too."""

import pytest

import calibrate
from tests.runtimes import accelerators, device_claims

ON_ANY_HOST = ("mlx", "wgpu")
# Their verdict needs a GPU: work on a CPU takes the process's CPU time, and wgpu has one queue.
NOT_ON_A_CPU = {("mlx", "does_not_spin"), ("wgpu", "does_not_spin")}
NEVER = {("wgpu", "runs_concurrently"), ("jax", "runs_concurrently")}
CASES = [
    pytest.param(name, claim, marks=[pytest.mark.gpu] * needs_a_gpu)
    for name in accelerators.KINDS
    for claim in device_claims.TRIALS
    for needs_a_gpu in [name not in ON_ANY_HOST or (name, claim) in NOT_ON_A_CPU]
    if (name, claim) not in NEVER
]


def report_of(claim, body):
    from tests.measure import real_time  # it needs trio, which a GPU machine may lack

    return real_time.report_of(claim, body)


def accelerator(name):
    try:
        return accelerators.accelerator(name)
    except accelerators.Missing as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("holds", [True, False], ids=["true", "false"])
@pytest.mark.parametrize(("name", "claim"), CASES)
def test_a_claim(name, claim, holds):
    device = accelerator(name)
    if not device_claims.applies(claim, device):
        pytest.skip("its device is the CPU")
    narrow = {"max_window": 0.4} if claim != "times_out" or holds else {"within": 0.03}
    report = device_claims.check(claim, device, holds, **narrow)
    assert report.verdict == ("pass" if holds else "violation"), str(report)
    runtime = report.to_dict()["device"]["runtime"]
    assert name in runtime.get("name", name)


@pytest.mark.parametrize(("is_lazy", "verdict"), [(False, "pass"), (True, "violation")])
def test_a_lazy_read_is_evaluated_inside_the_measurement(is_lazy, verdict):
    device = accelerator("mlx")

    def body(trial):
        result = device.finished(trial.token)
        read = (lambda: {"x": result + 0}) if is_lazy else lambda: {"x": result}
        values = trial.throughout(device.launch(trial.size), read)
        trial.verify([each["x"] for each in values])

    assert report_of(calibrate.does_not_wait, body).verdict == verdict


def test_a_lazy_read_in_a_block_cannot_be_verified():
    device = accelerator("mlx")

    def body(trial):
        result = device.finished(trial.token)
        with trial.during(device.launch(trial.size)):
            value = result + 0
        trial.verify(value)

    with pytest.raises(calibrate.UsageError, match="Copy the value to the host inside"):
        report_of(calibrate.does_not_wait, body)


def test_an_array_that_nobody_has_set_going_is_a_handle_and_names_its_device():
    mx = accelerator("mlx").mx

    def body(trial):
        lazy = mx.broadcast_to(mx.ones(1024), (trial.size, 1024)).sum(axis=0)
        with trial.during({"loss": lazy, "step": 3}):
            mx.eval(lazy)

    report = report_of(calibrate.waits, body)
    assert report.verdict == "pass"
    assert report.to_dict()["device"]["runtime"]["model"] == mx.device_info()["device_name"]


def test_a_read_that_returns_a_promise_ends_with_it():
    device = accelerator("wgpu")
    read = device.device.queue.on_submitted_work_done_async

    def body(trial):
        trial.throughout(device.launch(trial.size), read)

    assert report_of(calibrate.does_not_wait, body).verdict == "violation"
