"""What the parsers are built from: spans of bytes, searches, names and characters."""
