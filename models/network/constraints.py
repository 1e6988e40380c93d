"""What the user already knows about the graph."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from assay.errors import InputError, unknown


class Constraints(NamedTuple):
    """Each matrix marks arcs from its row to its column. Required arcs may exceed `max_parents`."""

    required: np.ndarray
    forbidden: np.ndarray
    max_parents: int


def arc_ends(arc: Any) -> tuple[str, str]:
    """Read a pair, or text with an arrow.

    >>> arc_ends("smoke -> lung"), arc_ends(["a", "b"])
    (('smoke', 'lung'), ('a', 'b'))
    """
    ends = [end.strip() for end in arc.split("->")] if isinstance(arc, str) else arc
    if not isinstance(ends, list | tuple | np.ndarray) or len(ends) != 2:
        raise InputError(f"{arc!r} is not an arc. Write ('parent', 'child') or 'parent -> child'.")
    return str(ends[0]), str(ends[1])


def arc_matrix(arcs: Any, names: list[str]) -> np.ndarray:
    places = {name: place for place, name in enumerate(names)}
    matrix = np.zeros((len(names), len(names)), bool)
    if arcs is None:
        return matrix
    for arc in arcs if isinstance(arcs, Iterable) and not isinstance(arcs, str) else [arcs]:
        parent, child = arc_ends(arc)
        for name in (parent, child):
            if name not in places:
                raise unknown("variable in an arc:", name, names)
        matrix[places[parent], places[child]] = True
    return matrix
