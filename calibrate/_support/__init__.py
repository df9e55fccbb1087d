"""Plumbing that knows nothing of checks: text, files, warnings and the test run around us."""
