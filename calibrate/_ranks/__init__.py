"""Keeps the ranks of a job in step: the first rank decides, and the others are told."""
