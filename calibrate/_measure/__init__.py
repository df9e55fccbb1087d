"""What the instruments share. Each instrument is with its claims. Start at `attempt`."""
