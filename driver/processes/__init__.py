"""Starting other programs within limits, and ending all that they leave behind."""
