"""`does_not_wait` and `waits`: a read beside a successor. Each has a file, with its words.

`instrument/` takes the measurement, `common` makes figures of it, `placement` says when to read,
and `own_cost` what a read costs anyway. The other files each rule out one false explanation.
"""
