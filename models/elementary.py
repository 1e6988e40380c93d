"""Elementary functions for kernels. A loop over these vectorises, where one over `math.exp` does not."""

import math

import numpy as np

from assay.models.threads import vector_kernel

_LOG_2 = math.log(2)
_LOG2_E = 1 / _LOG_2
# Adding this to a whole number k leaves k + 1023, the exponent field of 2^k, in the lowest bits.
_EXPONENT_SHIFT = 2.0**52 + 1023
_C = tuple(1 / math.factorial(power) for power in range(12))
# One constant in double precision would widen the whole calculation.
_SINGLE_C = tuple(np.float32(_LOG_2**power / math.factorial(power)) for power in range(7))
_SINGLE_LOG2_E, _SINGLE_SHIFT, _SINGLE_LIMIT = np.array([_LOG2_E, 2.0**23 + 127, 40], np.float32)


@vector_kernel
def exp(x: float) -> float:
    """e^x = 2^k e^r with |r| <= ln(2)/2, to a relative 1e-13. The argument is clipped to [-708, 709].

    >>> round(exp(1.0), 12)
    2.718281828459
    """
    x = -708.0 if x < -708.0 else x
    x = 709.0 if x > 709.0 else x
    k = np.rint(x * _LOG2_E)
    r = x - k * _LOG_2
    # Taylor's series in groups, which the processor evaluates side by side.
    r2 = r * r
    r4 = r2 * r2
    low = _C[0] + r * _C[1] + r2 * (_C[2] + r * _C[3])
    middle = _C[4] + r * _C[5] + r2 * (_C[6] + r * _C[7])
    high = _C[8] + r * _C[9] + r2 * (_C[10] + r * _C[11])
    power_of_two = np.int64(np.float64(k + _EXPONENT_SHIFT).view(np.int64) << 52).view(np.float64)
    return (low + r4 * (middle + r4 * high)) * power_of_two


@vector_kernel
def single_decay(x: np.float32) -> np.float32:
    """e^-x in single precision, to 2e-7. x is clipped to [0, 40], so that no product with it is subnormal."""
    x = x if x > np.float32(0) else np.float32(0)
    power = -(x if x < _SINGLE_LIMIT else _SINGLE_LIMIT) * _SINGLE_LOG2_E
    k = np.rint(power)
    r, c = power - k, _SINGLE_C
    series = c[0] + r * (c[1] + r * (c[2] + r * (c[3] + r * (c[4] + r * (c[5] + r * c[6])))))
    return series * np.int32(np.float32(k + _SINGLE_SHIFT).view(np.int32) << 23).view(np.float32)
