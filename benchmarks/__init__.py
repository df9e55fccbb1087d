"""Speed and accuracy figures. `nox -s bench` runs them; docs/benchmarks.md has the results."""
