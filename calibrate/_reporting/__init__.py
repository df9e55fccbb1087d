"""Presents a verdict to people and programs: the report, its text, the results file, the page."""
