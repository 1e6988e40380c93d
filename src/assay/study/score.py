"""The table that each run scores."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from assay.study.section import Section


class ScoredFile(Section):
    source: str | None = None
    """Rows that each run scores with the champion. A forecast needs none."""
    output: Annotated[str, Field(pattern=r"(?i)\.(csv|parquet|xlsx)$")] | None = None
    """Where the predictions go: a .csv, .parquet or .xlsx file."""
    query: str | None = None
    """The SQL that gives those rows, if `score.source` is a database."""
    keep: str | tuple[str, ...] = ()
    """Columns to copy to the output besides the ids, or `all`."""

    @model_validator(mode="after")
    def _has_an_output(self) -> Self:
        if self.source and not self.output:
            raise ValueError("score.source needs score.output, the file that gets the predictions")
        return self
