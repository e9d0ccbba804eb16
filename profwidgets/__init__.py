"""Why one run is slower than another, which rank holds a job back, and what a change would gain."""

import lazy_loader

# Workers and scripts then do not pay for plotly and the widgets. The names are in `__init__.pyi`.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in __all__ if "." not in name]
