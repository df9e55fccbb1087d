"""A fixed workload with five attempts, beside its calibrated replacement.

    python examples/fixed_against_calibrated.py [RUNS]

The usual test launches a guessed workload, reads, and asserts that the successor is still
pending. On a correct runtime it fails whenever the device is a little faster than the guess
allowed for. On a broken one it passes whenever the read slips in before the successor starts.
"""

import hashlib
import statistics
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import calibrate

COPY_SECONDS = 0.001

pool = ThreadPoolExecutor(1)
lock = threading.Lock()


def task(size):
    with lock:
        hashlib.pbkdf2_hmac("sha256", b"", b"", size)


def correct_read():
    time.sleep(COPY_SECONDS)


def broken_read():
    with lock:
        pass


def fixed(read, size):
    for _ in range(5):
        successor = pool.submit(task, size)
        read()
        pending = not successor.done()
        successor.result()
        if pending:
            return "pass"
    return "fail"


def calibrated(read):
    check = calibrate.does_not_wait(read.__name__, size=(1, 1 << 24), cache=False)
    with suppress(calibrate.OrderingViolation, calibrate.CalibrationError):
        for trial in check:
            with trial.during(pool.submit(task, trial.size)):
                read()
    return check.report.verdict


def marginal_size():
    """A workload that has become too small, as a guess does when the hardware gets faster.

    No one number is that on every machine, so this finds the one at which the test is a coin toss.
    """
    sizes = [1000]
    for step in [1.2] * 40 + [1.01] * 100:
        failed = fixed(correct_read, round(sizes[-1])) == "fail"
        sizes.append(max(1, sizes[-1] * (step if failed else 1 / step)))
    return round(statistics.median(sizes[-50:]))


def show(label, verdicts):
    counts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(verdicts).most_common())
    print(f"  {label:24}{counts}")


def main(runs=24):
    size = marginal_size()
    for title, read in (("A correct read", correct_read), ("A read that waits", broken_read)):
        print(title)
        show(f"fixed at {size}", [fixed(read, size) for _ in range(runs)])
        show("calibrated", [calibrated(read) for _ in range(runs)])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
