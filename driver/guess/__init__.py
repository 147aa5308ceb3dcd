"""Guessing a project's build, run and reader by trying them."""
