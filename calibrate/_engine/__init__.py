"""Sizes the work and decides the verdict, from numbers alone.

A verdict is a controlled experiment. A violation must beat trials that lack the suspect, and a
pass must show that it would have seen the fault.

The judge is small and exact, and the error rates rest on it. Read these first:

    claim       what a claim supplies: its trials, their figures, its doubts and its words
    judge       each trial's standing, the stake that convicts, and the run that acquits
    decide      the verdict, once the claim's doubts are settled

The planner may use any heuristic, since a bad one costs only time:

    evidence    the trials so far; `levels` has the window that each size gives
    plan        the next trial; alone in seeing a profile
    suspicion   what the slow trials call for: a longer window, or a bet
    betting     the bar and the coin's bias
    sizing      the size for a window; `search` does the same for several knobs
    trend       how duration follows size; `safe_steps` keeps each step within max_window

`failures` says why a check gives up, `fit` what it has learnt of the device, and `experiment`
joins it all. There is no clock, file, thread or framework here, and nothing that asks which claim
it serves.
"""
