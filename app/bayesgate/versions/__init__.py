"""Numbered versions: their catalog, trying and switching them, checkpoints and retention."""
