"""What came of one expectation, in plain words."""

from collections.abc import Iterable
from typing import NamedTuple

from assay.blocks import Finding
from assay.language import say

LARGEST_NUMBER = 1e150
"""Squares of larger numbers overflow."""

_LONGEST_EXAMPLE = 60


class Outcome(NamedTuple):
    rule: str
    observed: str
    finding: Finding | None
    """None if it passed."""


def examples(cells: Iterable[tuple[int, object]]) -> str:
    """A sentence that shows some cells, given by position. None stands for an empty one.

    >>> examples([(0, "n/a"), (7, None)])
    "For example: row 1 ('n/a'), row 8."
    """
    shown = [
        say("row {row}", row=place + 1)
        if value is None
        else say("row {row} ({value!r})", row=place + 1, value=str(value)[:_LONGEST_EXAMPLE])
        for place, value in cells
    ]
    return say("For example: {rows}.", rows=say(", ").join(shown)) if shown else ""
