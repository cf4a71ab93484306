"""Labelled mail to a model, and how well a model does on mail that it has not seen."""
