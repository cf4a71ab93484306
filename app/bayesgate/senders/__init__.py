"""Who sent a message, and what rules and each recipient's own history say of them."""
