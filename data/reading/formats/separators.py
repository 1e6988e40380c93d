"""Find the lines that form a table, and from them how its cells are separated.

A sniffer expects nothing but the table, and fails on titles, notes and aligned spaces.
"""

import math
import re
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from assay.data.reading.words import RULE, kind_of
from assay.study.reading import ALIGNED

Splitter = Callable[[str], list[str]]

_MARKS = "\t;|,，"
"""In a tie the first wins, since commas may be decimal ones."""
_QUOTED = re.compile(r'(?<![^\s;|,，])"(?:[^"]|"")*+"')
_WORD = re.compile(r'"((?:[^"]|"")*+)"(?!\S)|(\S+)')


def find_separator(text: str) -> str | None:
    """A character, `ALIGNED`, or None for a single column.

    >>> find_separator("Sales, by town\\n\\ntown;share\\nUlm;0,5\\nGap;0,25\\n")
    ';'
    """
    lines = [line for line in (_QUOTED.sub("q", text) if '"' in text else text).split("\n") if line.strip()]
    only_numbers_below = all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in lines[1:])
    if len(lines) > 1 and "," not in lines[0] and only_numbers_below:
        return None  # One name above one column of decimal commas.
    lines = list(map(_without_decimal_commas, lines))
    mark, table = max(((mark, _lines_alike(lines, mark)) for mark in _MARKS), key=lambda found: len(found[1]))
    if _is_aligned(lines, table):
        return ALIGNED
    # A few lines with a mark are a table only if no more follow them than notes would.
    if not table or (len(table) <= len(lines) / 2 and not _is_short_table(lines, table)):
        return next((mark for mark in _MARKS if mark in lines[0] and _is_ragged(lines, mark)), None)
    return mark


def _without_decimal_commas(line: str) -> str:
    """A comma in a number that other separators enclose is no sign of a table."""
    if "," not in line or not re.search(r"[\t;|]", line):
        return line
    return re.sub(r"[^\t;|]+", lambda cell: "0" if kind_of(cell[0].strip()) == "number" else cell[0], line)


def _lines_alike(lines: list[str], mark: str) -> list[str]:
    """The most lines that hold the mark equally often. Titles and notes are not among them."""
    counts = [line.count(mark) for line in lines]
    tally = Counter(filter(None, counts))
    usual = max(tally, key=lambda count: (tally[count], count), default=None)
    return [line for line, count in zip(lines, counts, strict=True) if count == usual]


def _is_short_table(lines: list[str], table: list[str]) -> bool:
    start = lines.index(table[0])
    return (
        len(table) > 1 and lines[start : start + len(table)] == table and len(lines) - start - len(table) < 10
    )


def _is_ragged(lines: list[str], mark: str) -> bool:
    return sum(mark in line for line in lines) >= len(lines) / 2


def _is_aligned(lines: list[str], table: list[str]) -> bool:
    # Commas between digits, below a line without any, are decimal or thousands marks.
    in_numbers = all(not re.search(r"[\t;|，]|(?<!\d),|,(?!\d)", line) for line in table)
    spaced = _lines_alike([" ".join(line.split()) for line in lines], " ")
    has_separator = len(table) >= len(lines) / 2 or (len(table) > 2 and _is_short_table(lines, table))
    # Some files align their numbers with spaces, and put a tab only before a last name.
    tab_before_last = all(line.count("\t") == 1 and re.search(r"\d {2,}[-\d]", line) for line in table)
    if has_separator and not tab_before_last and not (in_numbers and spaced and "," not in spaced[0]):
        return False
    if sum("  " in line.strip() for line in lines) > len(lines) / 2:
        return True
    if len(spaced) <= max(len(lines) / 2, 1) or kind_of(spaced[-1]) == "date":
        return False
    numbers = sum(kind_of(word) == "number" for word in spaced[-1].split())
    return spaced[0] == " ".join(lines[0].split()) or numbers > 1


def aligned_splitter(text: str) -> Splitter:
    """Split at any space, at wide gaps only, or at the positions that all the lines leave blank."""
    lines = [line for line in text.split("\n") if line.strip() and not RULE.fullmatch(line)]
    if not lines:
        return _split_at_spaces
    usual = float(np.median([len(line.rstrip()) for line in lines]))
    wide = [at for at, line in enumerate(lines) if len(line.rstrip()) > 0.6 * usual and len(line.split()) > 1]
    table = lines[wide[0] : wide[-1] + 1] if wide else lines
    for split in (_split_at_spaces, _split_at_gaps):
        counts = {len(split(line)) for line in table}
        if len(counts) == 1 and counts != {1}:
            return split
    # A long title or note crosses the gaps, so a few lines at each end may be set aside.
    trims = [(above, below) for above in range(4) for below in range(4) if above + below < len(table) / 2]
    cuts = max((_column_starts(table[above : len(table) - below]) for above, below in trims), key=len)
    fewest = float(np.median([len(_split_at_gaps(line)) for line in table]))
    if len(cuts) + 1 < max(fewest, 2):
        return max((_split_at_spaces, _split_at_gaps), key=lambda split: _lines_in_agreement(table, split))

    def split_at_cuts(line: str) -> list[str]:
        if any(len(line[cut - 1 : cut + 1].replace(" ", "")) == 2 for cut in cuts):
            return [line.strip()]  # It does not keep to the columns, so it is a note or a broken row.
        return [line[start:end].strip() for start, end in pairwise([0, *cuts, None])]

    return split_at_cuts


def _split_at_spaces(line: str) -> list[str]:
    if '"' not in line:
        return line.split()
    return [bare or quoted.replace('""', '"') for quoted, bare in _WORD.findall(line)]


def _split_at_gaps(line: str) -> list[str]:
    return re.split(r"\s{2,}", line.strip())


def _lines_in_agreement(lines: list[str], split: Splitter) -> int:
    widths = Counter(len(split(line)) for line in lines)
    return max((count for width, count in widths.items() if width > 1), default=0)


def _column_starts(lines: list[str]) -> list[int]:
    """Where columns start. A stretch needs both a name and values, or it belongs to its neighbour."""
    width = max(map(len, lines))
    characters = np.array([line.ljust(width) for line in lines]).view(np.uint32).reshape(len(lines), -1)
    is_written = characters != ord(" ")
    changes = np.diff(is_written.any(axis=0), prepend=False, append=False)
    edges = np.flatnonzero(changes).reshape(-1, 2).tolist()
    spans: list[list[int]] = []
    flush_right = is_written[:, -1].all()
    for place, (start, end) in enumerate(edges):
        is_column = is_written[0, start:end].any() and is_written[1:, start:end].any()
        before = start - spans[-1][1] if spans else width
        after = edges[place + 1][0] - end if place + 1 < len(edges) else math.inf
        if spans and not is_column and before == 1 and (after > 1 or not flush_right):
            spans[-1][1] = end
        elif not is_column and after == 1 and (spans or is_written[0, start:end].any()):
            edges[place + 1][0] = start
        else:
            spans.append([start, end])
    return [(before[1] + after[0] + 1) // 2 for before, after in pairwise(spans)]
