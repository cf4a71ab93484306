"""What the service did: counters, statistics, metrics and the delivery log."""
