"""Copy a whole store: to back it up, restore it or move it."""
