"""The tables that the linear models' explanations share."""

import numpy as np
import pandas as pd

from assay.blocks import Finding, Table
from assay.language import listed, paragraph, say
from assay.models.linear.inference import INTERCEPT

MOST_TABLE_ROWS = 600
_SEARCHABLE_ROWS = 25


def long_table(title: str, frame: pd.DataFrame, note: str, importance: np.ndarray) -> Table:
    """Keep the most important rows in their order, and name the columns in the study's language."""
    if len(frame) > MOST_TABLE_ROWS:
        cut = say(
            "The strongest {shown:,} of {rows:,} rows are shown.", shown=MOST_TABLE_ROWS, rows=len(frame)
        )
        note = paragraph(note, cut)
        frame = frame.iloc[np.sort(np.argsort(-importance, kind="stable")[:MOST_TABLE_ROWS])]
    headers = {
        "estimate": say("Estimate"),
        "std_error": say("Standard error"),
        "low": say("95% low"),
        "high": say("95% high"),
        "df": say("Degrees of freedom"),
        "correlation": say("Correlation"),
    }
    frame = frame.rename(columns=headers, index={INTERCEPT: say("(Intercept)")}).rename_axis(say("Term"))
    return Table(title, frame, note, searchable=len(frame) > _SEARCHABLE_ROWS)


def redundant_terms(names: list[str]) -> list[Finding]:
    if not names:
        return []
    message = say(
        "These terms are constant or exact combinations of earlier ones, so they have no coefficient "
        "of their own: {names}.",
        names=listed(names),
    )
    remedy = say(
        "Predictions are unaffected. Remove the copies, or read each remaining coefficient as shared."
    )
    return [Finding("redundant_terms", message, remedy, "note")]
