"""Stands in for the compiler during the user's build.

It runs outside the `looppunch` package, once for each build. So it imports little, and its own modules by
relative names.
"""
