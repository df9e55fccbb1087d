"""Sizes the work and decides the verdict, from numbers alone.

The theory: whatever is innocent costs a bounded time. A stall, a time slice, a late start and a
late flag do not grow when the window does, and a wait does. So no single trial is believed. Slow
reads enlarge the window, until their delay is small beside it (a pass) or has outgrown every
innocent cause (a violation). Where neither happens, the experiment has failed and says why.

All of it is pure functions of a history of observations. Read them in this order:

    estimate   the window at each size, and what things cost when nothing waits
    classify   one trial: clean, slow or void
    weigh      the sequential rule: how far the trials have come towards either verdict
    decide     the verdict, once the claim's innocent causes are ruled out
    plan       the next trials; alone in seeing a profile

There is no clock, file, thread or framework here, and nothing that asks which claim it serves.
"Read" stands for whatever a claim suspects: a read, a call or a heartbeat's gap.
"""
