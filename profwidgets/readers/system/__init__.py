"""Profilers that watch a job from outside, and so see processes, runtime calls and ranges, but no framework."""
