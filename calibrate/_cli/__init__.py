"""The `calibrate` command. Each subcommand is a module with `declare` and `run`."""


class CommandError(Exception):
    """The command failed, for the reason in its message. The exit status is 1."""
