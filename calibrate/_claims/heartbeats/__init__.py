"""`releases_gil` and `does_not_block_loop`: a call beside a heartbeat, which the fault would stop.

Each has a file, with its instrument and its words. They share `heartbeat`, which records the gaps
between beats, and `gaps`, which makes figures of them.
"""
