"""What holds the memory."""

from profwidgets.analysis.memory.of_profile import memory_of
from profwidgets.analysis.memory.result import Memory

__all__ = ["Memory", "memory_of"]
