"""What the operator sets and looks up: the policy, reports, rules and deliveries."""
