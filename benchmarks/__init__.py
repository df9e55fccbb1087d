"""Speed and accuracy figures. `nox -s bench` runs them, and docs/benchmarks.md holds the results."""
