"""bayesgate: a spam-scoring service in which every change can be undone."""
