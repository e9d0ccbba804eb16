"""PyTorch (Kineto) traces from any accelerator, and plain Chrome traces."""

from profwidgets.readers.kineto.trace import DIALECT

__all__ = ["DIALECT"]
