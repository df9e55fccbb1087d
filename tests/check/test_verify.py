from contextlib import suppress

import numpy as np
import pytest

import calibrate
from calibrate._check import tokens
from tests.model import Device


def verified(read, on_trial=None):
    check, device, tokens = calibrate.does_not_wait("check", size=(1, 9999)), Device(), []
    with suppress(calibrate.WrongResult):
        for trial in check:
            tokens.append(trial.token)
            trial.record(**device.answer(trial.size, trial.idle, trial.lead_ns))
            trial.verify(read(tokens) if on_trial in (None, len(tokens)) else trial.token)
    return check.report


@pytest.mark.parametrize(
    "form",
    [
        int,
        float,
        np.float32,
        lambda t: [t, t],
        lambda t: np.full((2, 3), t),
        lambda t: [[t], [t, t]],
    ],
)
def test_the_token_passes_in_any_form(form):
    assert verified(lambda tokens: form(tokens[-1])).verdict == "pass"


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    ("form", "words"),
    [
        (lambda t: 0, "returned 0,"),
        (lambda t: t + 0.5, "not the token"),
        (lambda t: t + 1, "not the token"),
        (lambda t: None, "None"),
        (str, "not the token"),
        (lambda t: [], "empty"),
        (lambda t: np.nan, "nan"),
        (lambda t: [t, t, 0], "at element 2 (1 of 3 are wrong)"),
        (lambda t: np.float16("inf"), "float16 cannot hold"),
    ],
)
def test_anything_else_is_a_wrong_result_even_in_warm_up(form, words):
    report = verified(lambda tokens: form(tokens[-1]), on_trial=1)
    assert report.verdict == "wrong-result"
    assert words in str(report)
    assert "stale" not in str(report)


def test_an_earlier_token_is_stale():
    report = verified(lambda tokens: np.full(4, tokens[2], np.float32), on_trial=15)
    assert "stale: it is trial 3's, and this is trial 15" in str(report)


def test_tokens_wrap_within_float32_and_start_anywhere():
    assert [tokens.token_of(2**24 - 3, n) for n in (1, 2)] == [2**24 - 1, 1]
    assert "stale" in tokens.complaint(2**24 - 1, 2**24 - 3, 2)
    assert len({tokens.random_start() for _ in range(5)}) > 1


def test_a_wrong_result_caught_inside_the_loop_is_raised_again():
    with pytest.raises(calibrate.WrongResult):
        for trial in calibrate.does_not_wait("check", size=(1, 8)):
            with suppress(AssertionError):
                trial.verify(0)


def test_torch_tensors():
    torch = pytest.importorskip("torch")
    report = verified(lambda tokens: torch.full((3,), float(tokens[-1]), requires_grad=True))
    assert report.verdict == "pass"
