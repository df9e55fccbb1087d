"""The pytest plugin.

Every pytest run loads `hooks`. The rest loads only when something asks for it, so a run without
a check pays next to nothing for each test.
"""
