"""The commented study file that `assay init` writes."""

import json
import os
import re
from pathlib import Path, PurePath

from pydantic import BaseModel

from assay.data.reading import Dataset
from assay.data.reading.sources import without_secrets
from assay.study import KINDS, Study

_WRITTEN_APART = ("format", "name", "source", "columns")


def study_name(study: Study) -> str:
    address = without_secrets(str(study.source)).removeprefix("sample:").partition("?")[0]
    named_parts = [part for part in PurePath(address).parts if not part.startswith("*")]
    stem = named_parts[-1].partition(".")[0] if named_parts else ""
    return study.name or re.sub(r"[^\w-]+", "-", stem).strip("-")[:100] or "study"


def study_file_text(study: Study, data: Dataset, folder: Path) -> str:
    source = without_secrets(str(study.source))
    if Path(source).is_relative_to(folder.parent):  # A table nearby probably moves with its study.
        source = Path(os.path.relpath(source, folder)).as_posix()
    lines = [
        "# Run this with `assay run FILE`. A setting that is commented out shows its default.",
        f"format: {study.format}",
        f"name: {_value(study_name(study))}  # {Study.model_fields['name'].description}",
        f"source: {_value(source)}",
        "",
        *_settings(study, ""),
        "",
        "# The guesses. type: number, category, date or text. role: feature, or id or text to leave it out.",
        *(f"# {' '.join(note.split())}" for note in data.notes),
        "columns:",
    ]
    for column in data.columns:
        # Being constant or empty is a fact about today's rows, so it is not pinned.
        role = "" if column.role in ("constant", "empty") else f", role: {column.role}"
        choice = "{}" if column.role == "empty" else f"{{type: {column.type}{role}}}"
        lines.append(f"  {_value(column.name)}: {choice}  # {' '.join(column.summary.split())}")
    return "".join(char for char in "\n".join([*lines, ""]) if char.isprintable() or char.isspace())


def _settings(section: BaseModel, indent: str) -> list[str]:
    lines = []
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if name in KINDS and name != getattr(section, "kind", None) and value == field.default:
            continue  # The section of another kind of study.
        if isinstance(value, BaseModel):
            lines += ["", f"{indent}{name}:", *_settings(value, indent + "  ")]
        elif indent or name not in _WRITTEN_APART:
            mark = "# " if value == field.get_default(call_default_factory=True) else ""
            lines.append(
                f"{indent}{mark}{name}: {_value(value)}  # {' '.join((field.description or '').split())}"
            )
    return lines


def _value(value: object) -> str:
    """JSON is YAML too, and quotes whatever needs it."""
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)
