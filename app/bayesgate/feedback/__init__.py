"""What a report or a sample may teach: votes, reporters' standing, caps and self-learning."""
