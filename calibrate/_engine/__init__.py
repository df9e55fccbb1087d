"""Chooses the trials and decides the verdict, from numbers alone.

A verdict is a controlled experiment. A violation must beat trials that lack the suspect. A pass
must be clean over the whole range of the *dose*, which is the size or the injected delay.

These modules decide the verdict. The error rates rest on them, so read them first:

    figures     the numbers that a claim derives from one trial
    judge       whether a trial is clean, slow or void; the bet's stake, and the run
    evidence    the trials so far; `levels` and `trend` say how long each size takes
    claim       what a claim supplies
    ladder      the top of the range, and the rungs on the way to it
    decide      the verdict, once the claim's doubts are settled

The planner only picks the next trial. It cannot set the terms, so a bad plan costs only time:

    plan        the order of priorities; only the planner sees a profile
    suspicion   the window that the slow trials call for
    betting     the bar and the coin
    last_fault  the way back to the fault that a profile remembers
    sizing      the size for a window; `search` does the same for several knobs

`failures` says why a check gives up, `summaries` words the other verdicts, `fit` is what the check
has learnt of the device, and `experiment` joins it all. There is no clock, file or thread here.
"""
