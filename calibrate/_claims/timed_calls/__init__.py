"""`is_prompt`, `times_out` and `does_not_spin`: one call that was given `Trial.seconds`."""
