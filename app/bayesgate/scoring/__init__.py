"""From a message and its envelope to a verdict: the policy, the threshold and the rules."""
