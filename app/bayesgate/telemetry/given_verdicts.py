"""Moved to `learning`."""

from bayesgate.learning.given_verdicts import GivenVerdict, Mistake, find_verdict, note_report

__all__ = ["GivenVerdict", "Mistake", "find_verdict", "note_report"]
