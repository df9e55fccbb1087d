"""Launching a tiny task costs as much as running it, so a task count alone opens no window."""

from concurrent.futures import ThreadPoolExecutor

import calibrate


def test_result_does_not_wait(overlap):
    with ThreadPoolExecutor(1) as pool:
        for trial in overlap.does_not_wait(size={"tasks": (1, 256), "work": (1, 64)}):
            predecessor = pool.submit(int, trial.token)
            predecessor.result()
            tasks = [
                calibrate.successors.on_thread(trial.size["work"], pool)
                for _ in range(trial.size["tasks"])
            ]
            with trial.during(tasks):
                value = predecessor.result()
            trial.verify(value)
