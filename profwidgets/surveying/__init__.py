"""Jobs too large to load: workers reduce each rank where they read it, and only the small results travel."""

from profwidgets.surveying.surveys import Survey, survey

__all__ = ["Survey", "survey"]
