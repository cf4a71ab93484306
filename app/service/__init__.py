"""What the doors ask for: score, learn, switch and undo."""
