"""Profiles: where the last calibration of a check on a device ended, and the next one starts."""
