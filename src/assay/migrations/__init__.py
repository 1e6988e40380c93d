"""Everything that brings what an earlier release stored up to today's format.

Each module gives, for one part of the product, `CLASSES` (old name: new name) and `STATES` (a class's
present name: a function that changes its old attributes, in place, into today's).
"""

from collections.abc import Callable
from typing import Any

from assay.migrations import linear_and_neural, reading, records, trees, unsupervised
from assay.migrations.records import OUTPUT_FIELDS, output_reference, run_to_rerun

__all__ = ["OUTPUT_FIELDS", "class_name", "output_reference", "run_to_rerun", "upgrade_state"]

State = dict[str, Any]

_PARTS = (linear_and_neural, reading, records, trees, unsupervised)
_CLASSES: dict[str, str] = {old: new for part in _PARTS for old, new in part.CLASSES.items()}
_STATES: dict[str, Callable[[State], object]] = {
    name: change for part in _PARTS for name, change in part.STATES.items()
}


def class_name(stored: str) -> str:
    """Today's name of a class of format 1."""
    return _CLASSES.get(stored, stored)


def upgrade_state(name: str, state: State) -> None:
    """Change the attributes of an object of format 1, whose parts are up to date already."""
    if name in _STATES:
        _STATES[name](state)
