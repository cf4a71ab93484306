"""HTML and as much CSS as decides what can be seen: the steps of the second kernel."""
