"""Sizes the successor and decides the verdict, from numbers alone.

The engine asks for a trial (a `Request`) and is told what happened (a `Measurement` a rank).
It has no clock, file, thread or framework, so loops, native probes, gates and ranks all drive
the same one.

The theory: whatever is innocent costs a bounded time. A stall, a time slice, a late start and a
late flag do not grow when the successor does, and a wait for the successor does. So no single
read is believed. A suspect read enlarges the window, until the suspicion is small beside it
(a pass) or has outgrown every innocent cause (a violation). Where the window cannot grow and the
reads do not settle the matter, the experiment has failed and says why.

Procedures are generators: they yield requests, are sent measurements and return a `Decision`.
"""
