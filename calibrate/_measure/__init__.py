"""Runs one trial against the clock: lead, read, drain, and the threads that attend it."""
