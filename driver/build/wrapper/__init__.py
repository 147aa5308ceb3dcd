"""Stands in for the compiler during the user's build.

It runs once for every compiler call, outside the `looppunch` package. So it imports little, and its own modules by
relative names.
"""
