"""A verdict as people and programs get it: the report, its words, the results file, the page."""
