"""Copy a whole store: to back it up, restore it, move it or upgrade it."""
