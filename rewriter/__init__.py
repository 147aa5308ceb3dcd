"""C in, edits out. Starts no process and never imports the driver."""
