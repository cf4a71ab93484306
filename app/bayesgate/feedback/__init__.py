"""What a report or a sample may teach: votes and standing, caps, and lessons."""
