"""Ascend profiler output: timelines, kernel tables and databases."""
