"""What a report is made of: sentences, tables and the data of figures.

Models and analyses describe themselves with these plain records, and `assay.reports` alone draws them.
Every string is plain text. A figure holds a summary or a sample, never every row of a large table.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from assay.codec import storable


class Block:
    """Anything that a report section can hold."""

    def __init_subclass__(cls) -> None:
        storable(cls)


@dataclass
class Section(Block):
    title: str
    blocks: list[Block]
    collapsed: bool = False


@dataclass
class SideBySide(Block):
    """Figures or tables in a row on a wide screen, and one below the other on a narrow one."""

    blocks: list[Block]


@dataclass
class Text(Block):
    text: str


@storable
class KeyFigure(NamedTuple):
    """`value` is already rounded and formatted, such as "48%"."""

    label: str
    value: str
    caption: str = ""


@dataclass
class KeyFigures(Block):
    """A row of the few numbers that a reader should see first."""

    figures: list[KeyFigure]


@dataclass
class Finding(Block):
    """Something to know before trusting the result. The code is stable, in snake case."""

    code: str
    message: str
    remedy: str
    severity: Literal["critical", "warning", "note"] = "warning"


@dataclass
class Table(Block):
    """A named index is shown as the first column. NaN shows as a dash; `p_value` as a p-value."""

    title: str
    frame: pd.DataFrame
    note: str = ""
    searchable: bool = False


@dataclass
class Listing(Block):
    """Lines in a fixed-width font, such as if-then rules."""

    title: str
    lines: list[str]
    note: str = ""


@dataclass
class Figure(Block):
    title: str
    note: str = field(default="", kw_only=True)


@storable
class Line(NamedTuple):
    """Its band is `spread` to either side, or runs from `low` to `high`."""

    name: str
    x: np.ndarray
    y: np.ndarray
    spread: np.ndarray | None = None
    low: np.ndarray | None = None
    high: np.ndarray | None = None


@dataclass
class Lines(Figure):
    """Lines whose `x` is datetime64 get a time axis. `mark_x` is then a date in ISO form."""

    x_label: str
    y_label: str
    lines: list[Line]
    log_x: bool = False
    mark_x: float | str | None = None
    mark_y: float | None = None
    diagonal: bool = False


@dataclass
class EffectCurves(Figure):
    """A small panel for each curve, on one scale: a line where `x` is numbers or dates, dots where text."""

    value_label: str
    curves: list[Line]


@dataclass
class Scatter(Figure):
    """`colour` is a label per point, or a float per point for a colour scale. Arrows start at the origin."""

    x_label: str
    y_label: str
    x: np.ndarray
    y: np.ndarray
    colour: np.ndarray | None = None
    colour_label: str = ""
    mark_y: float | None = None
    diagonal: bool = False
    arrows: dict[str, tuple[float, float]] = field(default_factory=dict)


@dataclass
class Bars(Figure):
    """Horizontal bars, the first on top. An interval is `errors` to either side, or `low` to `high`."""

    value_label: str
    labels: list[str]
    values: np.ndarray
    errors: np.ndarray | None = None
    low: np.ndarray | None = None
    high: np.ndarray | None = None


@dataclass
class Strips(Figure):
    """A few values for each name, with their mean: the scores of each candidate over the folds."""

    value_label: str
    values: dict[str, np.ndarray]


@dataclass
class Heatmap(Figure):
    """The names of the frame's index and columns label the axes. `diverging` centres the colours on zero."""

    frame: pd.DataFrame
    diverging: bool = False


@storable
class Box(NamedTuple):
    label: str
    low: float
    q1: float
    median: float
    q3: float
    high: float
    outliers: np.ndarray


@dataclass
class Boxes(Figure):
    """A panel for each column, holding a box for each group."""

    panels: dict[str, list[Box]]


@dataclass
class Distributions(Figure):
    """A panel for each column: counts indexed by category (text) or by the centres of equal bins (float)."""

    panels: dict[str, pd.Series]


@dataclass
class ScatterMatrix(Figure):
    frame: pd.DataFrame
    colour: np.ndarray | None = None
    colour_label: str = ""


@dataclass
class ParallelCoordinates(Figure):
    frame: pd.DataFrame
    colour: np.ndarray | None = None
    colour_label: str = ""


@storable
class DiagramNode(NamedTuple):
    """`parent` is a place in the list, -1 at the root. Nodes of one `group` share a colour."""

    parent: int
    branch: str
    lines: list[str]
    group: str = ""


@dataclass
class TreeDiagram(Figure):
    """Parents come before their children."""

    nodes: list[DiagramNode]


@dataclass
class Dendrogram(Figure):
    """`merges` is a SciPy linkage matrix; `cut` is the height at which the clusters were taken."""

    merges: np.ndarray
    labels: list[str]
    cut: float | None = None


@dataclass
class Graph(Figure):
    """Directed arcs (from, to, strength). Stronger arcs are thicker."""

    nodes: list[str]
    arcs: list[tuple[str, str, float]]
