"""The SQLite export of Nsight Systems."""

from profwidgets.readers.system.nsight.export import FORMAT

__all__ = ["FORMAT"]
