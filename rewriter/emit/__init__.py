"""Turns the C text of an edit into changes to a file's bytes."""
