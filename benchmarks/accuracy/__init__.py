"""Measure accuracy on public corpora, through the real service. docs/benchmarks.md holds the results."""
