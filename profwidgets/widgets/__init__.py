"""Thin classes that hold state, and call the analyses and the figures."""
