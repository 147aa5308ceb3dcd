"""Which loops hold the instructions."""
