"""Student's t distribution. scipy has it too, but importing that takes as long as all the tables of a comparison."""

import math
from statistics import NormalDist

import numpy as np

from profwidgets.model.arrays import Floats

_PRECISION = 1e-13
_MOST_ROUNDS = 200  # the worst case takes about 60
_log_gamma = np.vectorize(math.lgamma, otypes=[np.float64])


def two_sided_p(t: Floats, freedom: Floats) -> Floats:
    """Return the chance of a value further from 0 than `t`; NaN where either is NaN."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return _beyond(t**2, freedom, _log_beta(freedom))[0]


def critical_value(p: float, freedom: Floats) -> Floats:
    """Return the positive `t` whose `two_sided_p` is `p`, for `freedom` of 1 or more."""
    normal = -NormalDist().inv_cdf(p / 2)
    t, log_beta = normal + (normal**3 + normal) / (4 * freedom), _log_beta(freedom)
    # log p is concave in log t, so Newton's method on the two converges from anywhere, and doubles its digits.
    for _ in range(_MOST_ROUNDS):
        beyond, slope = _beyond(t**2, freedom, log_beta)
        step = np.log(beyond / p) * beyond / slope
        t *= np.exp(step)
        if not (np.abs(step) > math.sqrt(_PRECISION)).any():
            break
    return t


def _log_beta(freedom: Floats) -> Floats:
    found: Floats = _log_gamma(freedom / 2) - _log_gamma((freedom + 1) / 2) + math.lgamma(0.5)
    return found


def _beyond(square: Floats, freedom: Floats, log_beta: Floats) -> tuple[Floats, Floats]:
    """Return p, which is the incomplete beta function I_x(freedom / 2, 1 / 2), and how fast it falls with log t."""
    half, x, rest = freedom / 2, 1 / (1 + square / freedom), 1 / (1 + freedom / square)
    front = np.exp(np.log(rest) / 2 - half * np.log1p(square / freedom) - log_beta)
    # The fraction converges quickly on one side of the mean; the other follows from I_x(a, b) = 1 - I_(1-x)(b, a).
    is_far = x < (half + 1) / (half + 2.5)
    a, b = np.where(is_far, half, 0.5), np.where(is_far, 0.5, half)
    share = front / (a * _fraction(a, b, np.where(is_far, x, rest)))
    return np.where(is_far, share, 1 - share), 2 * front


def _fraction(a: Floats, b: Floats, x: Floats) -> Floats:
    """The continued fraction 1 + d1 / (1 + d2 / (1 + …)) of the incomplete beta function, by Lentz's method."""
    value, upper, lower = np.ones_like(x), np.ones_like(x), np.zeros_like(x)
    is_open = np.ones(len(x), dtype=bool)
    for m in range(_MOST_ROUNDS):
        odd, even = -(a + m) * (a + b + m) / (a + 2 * m), (m + 1) * (b - m - 1) / (a + 2 * m + 2)
        before = value
        for term in (odd, even):
            d = term * x / (a + 2 * m + 1)
            upper, lower = 1 + d / upper, 1 / (1 + d * lower)
            value = value * upper * lower
        # Rounding keeps converged values moving, so that all are never still at once.
        is_open &= np.abs(value / before - 1) > _PRECISION
        if not is_open.any():
            break
    return value
