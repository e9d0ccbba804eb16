"""Lining up two lists of names, as a text diff does."""
