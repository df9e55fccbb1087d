"""Times a read, for `Trial.during`, `Trial.throughout` and `Trial.record`."""
