"""Ends a trial that hangs. Each mechanism is there for a case that those before it cannot reach.

    watchdog    A trial outlives the time limit. A thread notices, and opens the trial's gate.
    interrupts  The trial is still stuck. A task is cancelled, a signal breaks the main thread's
                wait, and any other thread is sent an exception.
    aftermath   The trial is in native code, which no exception reaches: the report is saved, and
                the process ends. Or it came free, but the test's clean-up hangs on the same worker.
    exit_timer  That native code holds the GIL, so no thread of ours runs. Or Python, as it exits,
                joins a worker that is stuck for good. A native timer ends the process.
    fuse        A form of that timer which Ctrl-Z does not set off. It needs glibc.

Two things look like a hang, and are not:

    debuggers   A person has paused the trial.
    loop_lines  The test has left the check's loop, and is busy with something else.
"""
