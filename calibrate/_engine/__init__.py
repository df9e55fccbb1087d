"""Chooses the trials and decides the verdict, from numbers alone.

A verdict is a controlled experiment. A violation must beat trials that lack the suspect. A pass
must be clean over the whole range of the *dose*, which is the size or the injected delay.

The judge's side decides. The error rates rest on it, so read it first:

    figures     the numbers that a claim makes of one trial
    judge       each trial's standing, the stake that convicts, and the run that acquits
    evidence    the trials so far; `levels` and `trend` say how long each size takes
    claim       what a claim supplies
    ladder      the top of the range, and the rungs on the way to it
    decide      the verdict, once the claim's doubts are settled

The planner only picks the next trial. It cannot set a trial's terms, so a bad one costs only time:

    plan        the order of priorities; alone in seeing a profile
    suspicion   the window that the slow trials call for
    betting     the bar and the coin
    sizing      the size for a window; `search` does the same for several knobs

`failures` says why a check gives up, `summaries` words the other verdicts, `fit` is what the check
has learnt of the device, and `experiment` joins it all. There is no clock, file or thread here.
"""
