"""Errors, progress, files and processes."""
