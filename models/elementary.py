"""The exponential for kernels. A loop over it vectorises, where one over `math.exp` does not."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import exprel

from assay.models.threads import vector_kernel

_LOG_2 = math.log(2)
_LOG2_E = 1 / _LOG_2
# Adding this to a whole number k leaves k + 1023, the exponent field of 2^k, in the lowest bits.
_EXPONENT_SHIFT = 2.0**52 + 1023
# (2^r - 1) / r is interpolated, so that 2^0 is exactly 1.
_SLOPE = Chebyshev.interpolate(lambda r: _LOG_2 * exprel(_LOG_2 * r), 8, [-0.5, 0.5])
_C = (1.0, *_SLOPE.convert(kind=Polynomial).coef.tolist())


@vector_kernel
def exp(x: float) -> float:
    """e^x, to a relative 2e-13. The argument is clipped to [-708, 709].

    >>> round(exp(1.0), 12)
    2.718281828459
    """
    x = -708.0 if x < -708.0 else x
    x = 709.0 if x > 709.0 else x
    # e^x = 2^k 2^r with a whole k and |r| <= 1/2.
    power = x * _LOG2_E
    k = np.rint(power)
    r = power - k
    # The series in groups, which the processor evaluates side by side.
    r2 = r * r
    r4 = r2 * r2
    high = _C[4] + r * _C[5] + r2 * (_C[6] + r * _C[7]) + r4 * (_C[8] + r * _C[9])
    scale = np.int64(np.float64(k + _EXPONENT_SHIFT).view(np.int64) << 52).view(np.float64)
    return (_C[0] + r * _C[1] + r2 * (_C[2] + r * _C[3]) + r4 * high) * scale
