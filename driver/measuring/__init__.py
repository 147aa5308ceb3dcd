"""Running, timing and checking programs on one host."""
