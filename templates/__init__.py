"""Jinja templates, and the C text that the driver compiles for its own use."""
