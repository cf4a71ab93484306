"""The `bayesgate` command."""
