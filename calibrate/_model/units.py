"""Times are nanoseconds everywhere, but in the keywords that users write."""

US, MS, S = 1_000, 1_000_000, 1_000_000_000
