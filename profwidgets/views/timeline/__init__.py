"""What a timeline shows in a window of time, at a cost that follows the pixels and not the events."""
