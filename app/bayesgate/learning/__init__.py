"""The live model and every change to it: reports, versions, replay and retention."""
