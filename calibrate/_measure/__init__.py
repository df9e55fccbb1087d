"""What the instruments (the code in `_claims` that times a trial) share. Start at `attempt`."""
