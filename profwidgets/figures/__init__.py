"""Pure functions from DataFrames to plotly figures."""
