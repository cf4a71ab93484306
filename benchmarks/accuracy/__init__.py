"""Measure accuracy on public corpora, through the real service. docs/accuracy.md holds the results."""
