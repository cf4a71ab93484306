"""Measure speed and size beside the peers. docs/benchmarks.md holds the results."""
