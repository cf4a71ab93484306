"""What the starter table is made from, and the command that makes it."""
