"""What each event is, settled once from the best evidence: its arguments, its launcher, and last its name."""
