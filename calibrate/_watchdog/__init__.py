"""Ends a trial that hangs. Start at `watchdog.py`."""
