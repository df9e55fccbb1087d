"""What belongs to the whole process: its settings, its threads' stacks, and others' patches."""
