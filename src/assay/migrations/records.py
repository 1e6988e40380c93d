"""Format 1 of a study's own records: its tasks' outputs, and the run that names them."""

from collections.abc import Callable
from typing import Any

Document = dict[str, Any]


def _folds(state: Document) -> None:
    state["fold_of_row"] = state.pop("scored_in")


CLASSES: dict[str, str] = {}
STATES: dict[str, Callable[[Document], object]] = {"Folds": _folds}

OUTPUT_FIELDS: dict[str, Callable[[Callable[[str], Any]], object]] = {
    "rows": lambda read: read("facts")["rows"],
    "digest": lambda read: read("facts")["digest"],
    "inferred": lambda read: {"kind": read("facts")["kind"]},
    "winner": lambda read: read("facts")["winner"],
    "holdout": lambda read: read("facts")["holdout"],
    "promoted": lambda read: read("facts")["promoted"],
    "champion": lambda read: read("facts")["champion"],
    "source_rows": lambda read: None,
    "weights": lambda read: None,
    "fold_models": lambda read: [],
    "tested": lambda read: None,
    "learned": lambda read: None,
    "target": lambda read: None,
    "table_read": lambda read: None,
    "log_forms": lambda read: [],
    "model": lambda read: read("trained").model,
    "settings": lambda read: read("trained").settings,
}
"""How each field that an output lacks follows from the files that it has."""

_WITHOUT_PREDICTIONS = ("preprocess", "train", "cross-validate", "evaluate")


def output_reference(fields: Document) -> Document:
    return {name: value for name, value in fields.items() if name != "fingerprint"}


def run_to_rerun(
    study: Document, outputs: dict[str, Document], metric: str, task: str
) -> tuple[Document, dict[str, Document]]:
    """The settings and the outputs from which a rerun of `task` starts.

    Format 1 had another default metric, and kept no out-of-sample predictions. Its models serve a new report,
    but are fitted again for any task that would build on them.
    """
    if "fingerprint" not in outputs["acquire"]:
        return study, outputs
    if task not in ("validate", "visualize", "report"):
        outputs = {
            name: fields | {"key": ""} if name.partition(":")[0] in _WITHOUT_PREDICTIONS else fields
            for name, fields in outputs.items()
        }
    return study | {"metric": metric}, outputs
