"""Tell the notes and totals below a table from its last rows."""

import math

import pyarrow as pa
import pyarrow.compute as pc

from assay.data.reading.layout.header import Top
from assay.data.reading.layout.profile import Row
from assay.data.reading.parts import Cells
from assay.data.reading.words import NOTE, REMARK, TOTAL, kind_of

_MEANS = {"mean", "average", "avg", "平均", "平均值", "均值"}


def is_footer(row: Row, above: list[Cells], top: Top, predicting: bool) -> bool | None:
    """None where that depends on whether a blank line or a note sets the row off from the table."""
    width, filled = len(top.names), row.filled
    if not filled or not len(above[0]):
        return False
    label, fits = filled[0], len(row.cells) == width
    at = row.cells.index(label)
    if row.is_rule:
        return True
    if fits and (at or label.lower() in _MEANS) and _sums_up(row, above, top, mean=label.lower() in _MEANS):
        return True
    column = above[min(at, width - 1)]
    earlier = pc.utf8_trim_whitespace(column) if column.type == pa.string() else pa.array([], pa.string())
    if kind_of(label) != "word" or pc.index(earlier, label).as_py() >= 0:
        return False
    if TOTAL.fullmatch(label) and width > 1:
        return all(kind_of(cell) != "word" or TOTAL.fullmatch(cell) for cell in filled)
    if predicting and fits:  # A doubtful row keeps its place, and its prediction names the problem.
        return width > 1 and bool(NOTE.match(label)) and len(filled) <= max(1, width / 2)
    fitting_values = sum(
        kind_of(row.cells[place]) == kind for place, kind in top.kinds.items() if place < len(row.cells)
    )
    # Such as who made the table, and who checked it.
    is_signature = top.kinds and not fitting_values and NOTE.match(label)
    if fits and len(filled) > max(1, width / 2) and not is_signature:
        return None if len(filled) == 2 and label.endswith((":", "：")) else False
    if width == 1 and at not in top.kinds:
        return False
    misplaced = not fits or at in top.kinds
    holds_notes = any(map(NOTE.match, earlier[:5].to_pylist()))
    if (REMARK if misplaced else NOTE).match(label) and not holds_notes:
        return True
    if len(filled) == 1 and width > 1:
        among_categories = width > 2 and len(earlier.unique()) < len(earlier) / 2
        if (misplaced and (" " in label or not label.isascii())) or (among_categories and _is_phrase(label)):
            return True
    is_first_column = not any(top.names[:at])
    return None if is_first_column and (not fitting_values or len(filled) <= 2) else False


def _is_phrase(text: str) -> bool:
    return text.count(" ") > 1 or (not text.isascii() and len(text) > 8)


def _sums_up(row: Row, above: list[Cells], top: Top, mean: bool) -> bool:
    """Whether its numbers are the totals, or the means, of their columns."""
    number_places = [place for place, kind in top.kinds.items() if kind == "number"]
    places = [place for place in number_places if place < len(above) and row.cells[place]]
    if len(places) < (1 if mean else 2) or len(above[0]) < 3:
        return False
    for place in places:
        column = above[place]
        try:
            cells = pc.if_else(pc.equal(column, ""), None, column) if column.type == pa.string() else column
            numbers, stated = cells.cast(pa.float64(), safe=False), float(row.cells[place])
        except ValueError:
            return False
        actual = (pc.mean if mean else pc.sum)(numbers).as_py()
        if not actual or not math.isclose(actual, stated, rel_tol=5e-3 if mean else 1e-9):
            return False
    return True
