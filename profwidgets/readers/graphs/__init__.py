"""Operator graphs: one module per format, each of which only maps its fields to a `Graph`."""
