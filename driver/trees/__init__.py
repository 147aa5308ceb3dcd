"""From a selection of loops to a diff, a source tree or a batch of binaries."""
