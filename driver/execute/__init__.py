"""Where jobs run, and the cache of their answers."""
