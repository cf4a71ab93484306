"""Benchmarks: accuracy and speed, beside the peers."""
