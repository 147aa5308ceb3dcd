"""Copies of the user's tree, and the user's own build run inside them."""
