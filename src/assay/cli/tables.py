"""inspect and init."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.options import JsonOption, KindOption, SetOption, SourceArgument, TargetOption, WorkspaceOption
from assay.cli.output import print_json, print_line, print_table
from assay.errors import InputError, unknown

if TYPE_CHECKING:
    from assay.data.reading import Dataset
    from assay.study import Study

_FIELDS = ("name", "type", "role", "missing", "summary")


def inspect(
    source: SourceArgument,
    assignments: SetOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show how a file is read: its columns, their types and roles, and what was skipped."""
    data = _read(source, {}, assignments)[1]
    columns = [{name: getattr(column, name) for name in _FIELDS} for column in data.columns]
    if as_json:
        print_json({"rows": len(data.frame), "notes": data.notes, "columns": columns})
        return
    print_line(f"{len(data.frame):,} rows, {len(columns):,} columns\n", "bold")
    print_table(_FIELDS, [list(column.values()) for column in columns])
    for note in data.notes:
        print_line(f"note: {note}", "yellow")


def init(
    source: SourceArgument,
    target: TargetOption = None,
    kind: KindOption = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: the table's name, with .yaml.")
    ] = None,
    assignments: SetOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a commented study file that holds the guesses about a table."""
    from assay.data.study_file import study_file_text, study_name

    study, data = _read(source, {"target": target, "kind": kind}, assignments)
    path = output or Path(f"{study_name(study)}.yaml")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(study_file_text(study, data, path.resolve().parent))
    except FileExistsError:
        raise InputError(f"{path} exists already, and was left alone. Give another --output.") from None
    except FileNotFoundError:
        raise InputError(
            f"The folder of {path} does not exist. Create it, or give another --output."
        ) from None
    if as_json:
        print_json({"study": str(path.resolve())})
    else:
        print_line(f"Wrote {path}. Check it, then: assay run {path}")


def _read(
    source: str, flags: dict[str, str | None], assignments: list[str] | None
) -> "tuple[Study, Dataset]":
    from assay.data.reading import read_table
    from assay.language import speaking
    from assay.study import build_study, parse_assignments

    given = {name: value for name, value in flags.items() if value is not None}
    study = build_study(source, given | parse_assignments(assignments or []))
    with speaking(study.language):
        data = read_table(str(study.source), study.read, study.columns, keep=study.key_columns)
    if study.target is not None and study.target not in data.frame:
        raise unknown("target column", study.target, data.frame.columns)
    return study, data
