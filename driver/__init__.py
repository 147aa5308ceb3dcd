"""Config, builds, profiling, measuring, searches, the store and the command line."""
