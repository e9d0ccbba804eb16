import numpy as np
import pytest
from scipy import stats

from profwidgets.analysis import student

FREEDOM = np.concatenate([np.arange(1, 12), np.geomspace(1.01, 1e5, 60)])


def test_p_values_equal_scipys():
    t, freedom = (
        grid.ravel() for grid in np.meshgrid([*np.geomspace(1e-6, 1e6, 200), *np.linspace(1, 3, 50)], FREEDOM)
    )
    np.testing.assert_allclose(student.two_sided_p(-t, freedom), 2 * stats.t.sf(t, freedom), rtol=1e-8, atol=1e-290)


@pytest.mark.parametrize("p", [0.5, 0.05, 1e-3, 1e-8])
def test_critical_values_equal_scipys(p):
    np.testing.assert_allclose(student.critical_value(p, FREEDOM), stats.t.isf(p / 2, FREEDOM), rtol=1e-9)


def test_no_change_no_spread_and_no_freedom():
    found = student.two_sided_p(np.array([0, np.inf, 1e200, np.nan, 2]), np.array([3, 3, 3, 3, np.nan]))
    np.testing.assert_array_equal(found, [1, 0, 0, np.nan, np.nan])
    np.testing.assert_allclose(student.critical_value(0.05, np.array([np.nan, 1])), [np.nan, 12.706], rtol=1e-4)
    assert student.critical_value(0.05, np.empty(0)).shape == (0,)
