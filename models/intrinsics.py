"""Numba's decorator for processor instructions that it has no function for."""

from typing import Any

from numba import extending

intrinsic: Any = extending.intrinsic  # Its stubs count the typing context among the arguments.
