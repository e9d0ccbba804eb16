"""Files that hold an allocator's history, and no events."""
