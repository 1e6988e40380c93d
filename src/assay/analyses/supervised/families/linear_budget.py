"""How many rows a study gives to a method that multiplies every pair of columns."""

from assay.analyses.registry import Shape

TESTED_CELLS = 40_000_000
"""The tests of coefficients hold about three matrices of rows by terms."""


def gram_rows(shape: Shape) -> int:
    """The rows whose products take a few seconds of one core, and never fewer than five for each column."""
    return max(5 * shape.columns, int(5e10 / max(shape.columns, 50) ** 2))
