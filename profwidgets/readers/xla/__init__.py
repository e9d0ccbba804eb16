"""XLA's profiles, as JAX and TensorFlow write them. `xplane.pb` becomes the trace that the JSON form is."""

from profwidgets.readers.xla.folders import FORMAT
from profwidgets.readers.xla.trace import DIALECT

__all__ = ["DIALECT", "FORMAT"]
