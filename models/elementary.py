"""Elementary functions for kernels. A loop over these vectorises, where one over `math.exp` does not."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import exprel

from assay.models.threads import vector_kernel

_LOG_2 = math.log(2)
LOG2_E = 1 / _LOG_2
# Adding this to a whole number k leaves k + 1023, the exponent field of 2^k, in the lowest bits.
_EXPONENT_SHIFT = 2.0**52 + 1023
# (2^r - 1) / r is interpolated, so that 2^0 is exactly 1.
_SLOPE = Chebyshev.interpolate(lambda r: _LOG_2 * exprel(_LOG_2 * r), 8, [-0.5, 0.5])
_C = (1.0, *_SLOPE.convert(kind=Polynomial).coef.tolist())
# One constant in double precision would widen the whole calculation.
_SINGLE_C = tuple(np.float32(_LOG_2**power / math.factorial(power)) for power in range(7))
_SINGLE_LOG2_E, _SINGLE_SHIFT, _SINGLE_LIMIT = np.array([LOG2_E, 2.0**23 + 127, 40], np.float32)


@vector_kernel
def exp(x: float) -> float:
    """e^x, to a relative 2e-13. The argument is clipped to [-708, 709].

    >>> round(exp(1.0), 12)
    2.718281828459
    """
    x = -708.0 if x < -708.0 else x
    x = 709.0 if x > 709.0 else x
    return power_of_two(x * LOG2_E)


@vector_kernel
def power_of_two(x: float) -> float:
    """2^x = 2^k 2^r with |r| <= 1/2, to a relative 5e-14. The caller keeps x within [-1022, 1023]."""
    k = np.rint(x)
    r = x - k
    # The series in groups, which the processor evaluates side by side.
    r2 = r * r
    r4 = r2 * r2
    high = _C[4] + r * _C[5] + r2 * (_C[6] + r * _C[7]) + r4 * (_C[8] + r * _C[9])
    scale = np.int64(np.float64(k + _EXPONENT_SHIFT).view(np.int64) << 52).view(np.float64)
    return (_C[0] + r * _C[1] + r2 * (_C[2] + r * _C[3]) + r4 * high) * scale


@vector_kernel
def single_decay(x: np.float32) -> np.float32:
    """e^-x in single precision, to 2e-7. x is clipped to [0, 40], so that no product with it is subnormal."""
    x = x if x > np.float32(0) else np.float32(0)
    power = -(x if x < _SINGLE_LIMIT else _SINGLE_LIMIT) * _SINGLE_LOG2_E
    k = np.rint(power)
    r, c = power - k, _SINGLE_C
    series = c[0] + r * (c[1] + r * (c[2] + r * (c[3] + r * (c[4] + r * (c[5] + r * c[6])))))
    return series * np.int32(np.float32(k + _SINGLE_SHIFT).view(np.int32) << 23).view(np.float32)
