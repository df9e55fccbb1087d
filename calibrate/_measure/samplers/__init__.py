"""Looks at stacks while something is timed, so that a violation can show the guilty line."""
