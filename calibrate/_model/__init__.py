"""The words that every layer shares: options, observations, verdicts and errors."""
