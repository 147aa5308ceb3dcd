"""Preprocessed text and source bytes in; parsed functions, and the written place of each token, out."""
