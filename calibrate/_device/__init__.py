"""The machine that a check runs on: its identity, its environment and its lock."""
