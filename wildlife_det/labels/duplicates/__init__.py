"""Finding files that hold the same picture."""
