"""The types that every layer shares: options, measurements, verdicts and errors."""
