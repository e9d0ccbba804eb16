"""Pure functions from profiles to DataFrames; a module or package per question."""
