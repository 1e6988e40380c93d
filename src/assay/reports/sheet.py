"""matplotlib's artists, placed in pixels from the top left corner and written as SVG.

There is no Figure and no Axes. One Axes with its ticks costs more than a whole plot does here, and measuring
its text needs a font for every script in the data. Marks of one colour are joined into one path.
"""

import re
from collections.abc import Sequence
from io import StringIO
from threading import Lock
from typing import Any, Literal

import numpy as np
from markupsafe import escape
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from assay.reports.text import fitted, printable

WIDTH = 760
SIZE = 12
SMALL = 10.5
INK, MUTED, RULE, WASH = "#1d2733", "#5b6775", "#e3e7ec", "#f5f7f9"

Align = Literal["left", "center", "right"]

_SETTINGS: Any = {"svg.fonttype": "none", "font.sans-serif": ["Arial"]}
_settings_lock = Lock()  # matplotlib's settings belong to the whole process.


class _Label(Text):
    """Text that the reader's browser aligns: it is neither measured nor parsed as mathematics."""

    def draw(self, renderer: Any) -> None:
        pen = renderer.new_gc()
        pen.set_foreground(self.get_color())
        font, angle = self.get_fontproperties(), self.get_rotation()
        renderer.draw_text(pen, *self.get_position(), self.get_text(), font, angle, mtext=self)


class Sheet:
    """Later marks cover earlier ones. Coordinates broadcast, and a mark at NaN is left out."""

    def __init__(self, width: float = WIDTH) -> None:
        self.width = width
        self.height = 0.0
        """How much is used so far. Whoever draws below it moves it down."""
        self._artists: list[Artist] = []

    def text(
        self,
        x: float,
        y: float,
        words: object,
        align: Align = "left",
        *,
        room: float = WIDTH,
        size: float = SIZE,
        colour: str = INK,
        angle: float = 0,
        bold: bool = False,
    ) -> None:
        """One line, centred vertically on `y` and shortened to `room`."""
        drop, turn = 0.35 * size, np.radians(angle)
        label = _Label(
            round(x + drop * np.sin(turn), 1),
            round(y + drop * np.cos(turn), 1),
            fitted(words, room, size),
            color=colour,
            horizontalalignment=align,
            rotation=angle,
            rotation_mode="anchor",
        )
        font = label.get_fontproperties()
        font.set_family("sans-serif")
        font.set_size(size)
        font.set_weight("bold" if bold else "normal")
        self._artists.append(label)

    def lines(self, x: Any, y: Any, colour: str, width: float = 1, **style: Any) -> None:
        """A line through each row of `x` and `y`."""
        self._add(_path(x, y), fill=False, edgecolor=colour, linewidth=width, joinstyle="round", **style)

    def segments(
        self, x0: Any, y0: Any, x1: Any, y1: Any, colour: str, width: float = 1, **style: Any
    ) -> None:
        x0, y0, x1, y1 = np.broadcast_arrays(x0, y0, x1, y1)
        self.lines(np.stack([x0, x1], -1), np.stack([y0, y1], -1), colour, width, **style)

    def dots(self, x: Any, y: Any, colour: str, diameter: float, alpha: float = 1) -> None:
        # Round-ended strokes of no length are written ten times as fast as markers, in a third of the bytes.
        self.segments(x, y, x, y, colour, diameter, capstyle="round", alpha=alpha)

    def areas(self, x: Any, y: Any, colour: str, edge: str = "none", alpha: float | None = None) -> None:
        """A polygon for each row of `x` and `y`."""
        self._add(_path(x, y, closed=True), facecolor=colour, edgecolor=edge, linewidth=1, alpha=alpha)

    def boxes(self, x0: Any, y0: Any, x1: Any, y1: Any, colour: str, edge: str = "none") -> None:
        x0, y0, x1, y1 = np.broadcast_arrays(x0, y0, x1, y1)
        self.areas(np.stack([x0, x1, x1, x0], -1), np.stack([y0, y0, y1, y1], -1), colour, edge)

    def arrow(self, x: Sequence[float] | np.ndarray, y: Any, colour: str, width: float = 1) -> None:
        """A line through the points, with a head at the last."""
        points = np.asarray(x) + 1j * np.asarray(y)
        tip, heading = points[-1], np.exp(1j * np.angle(points[-1] - points[-2]))
        length = 6 + 1.5 * width
        head = tip - heading * length * np.array([0, 1 + 0.42j, 1 - 0.42j])
        shaft = np.append(points[abs(points - tip) > length], tip - heading * length * 0.9)
        self.lines(shaft.real, shaft.imag, colour, width)
        self.areas(head.real, head.imag, colour)

    def svg(self, title: str) -> str:
        width, height = round(self.width), round(self.height) + 4
        downwards = Affine2D().scale(1, -1).translate(0, height)
        paper = Rectangle((0, 0), width, height, facecolor="white", edgecolor="none")
        document = StringIO()
        with _settings_lock, rc_context(_SETTINGS):
            renderer = RendererSVG(width, height, document)
            for artist in [paper, *self._artists]:
                artist.set_transform(downwards)
                artist.draw(renderer)
            renderer.finalize()
        # The prologue has a style sheet and the groups have ids, which would clash within one page.
        marks = re.sub(r'<g id="\w+">', "<g>", document.getvalue().partition("</defs>")[2])
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{escape(printable(title))}" '
            f'width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
            f'stroke-linejoin="round">{marks}'
        )

    def _add(self, path: Path, **style: Any) -> None:
        if len(path):
            self._artists.append(PathPatch(path, **style))


def _path(x: Any, y: Any, closed: bool = False) -> Path:
    points = np.stack(np.broadcast_arrays(np.atleast_2d(x), y), -1).astype(float).round(1)
    if closed:
        points = points[np.isfinite(points).all(axis=(-1, -2))]
        points = np.concatenate([points, points[..., :1, :]], axis=-2)
    codes = np.full(points.shape[:-1], Path.LINETO)
    codes[..., :1] = Path.MOVETO
    if closed:
        codes[..., -1:] = Path.CLOSEPOLY
    path = Path(points.reshape(-1, 2), codes.ravel())
    path.should_simplify = False  # It would drop the dots, which have no length.
    return path
