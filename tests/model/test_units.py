import numpy as np
import pytest

from profwidgets.model import units


@pytest.mark.parametrize(
    ("ns", "text"),
    [
        (0, "0 ns"),
        (999, "999 ns"),
        (999_700, "1.00 ms"),
        (np.float64(6_943_466), "6.94 ms"),
        (-12_345, "−12.3 µs"),
        (np.nan, ""),
    ],
)
def test_times_are_shown_to_three_digits(ns, text):
    assert units.format_time(ns) == text
