"""Refit the default scheme's numbers, and show what each of its heuristics is worth."""
