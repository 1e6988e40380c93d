"""What the rows of a table look like, to hold a doubtful row against."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from assay.data.reading.notes import brief
from assay.data.reading.parts import spelled
from assay.data.reading.words import RULE, UNITS, kind_of

_JUDGED_COLUMNS = 100
_JUDGED_ROWS = 60
_YEAR = re.compile(r"(1[89]|2[01])\d\d(\.0)?")


class Row(NamedTuple):
    line: int
    cells: list[str]
    """Stripped of spaces."""

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def is_rule(self) -> bool:
        """Whether it is a drawn line, such as -----."""
        return bool(self.filled) and all(map(RULE.fullmatch, self.filled))

    @property
    def shown(self) -> str:
        return repr(brief(" ".join(self.filled)))


def cell_text(value: object) -> str:
    return spelled(value).strip()


class Profile:
    def __init__(self, rows: list[Row]) -> None:
        self.width = _usual_width(rows)
        self.rows = [row.cells for row in rows if len(row.cells) == self.width]
        self.most_filled = max(sum(map(bool, cells)) for cells in self.rows)
        full = [cells for cells in self.rows if sum(map(bool, cells)) > 1] or self.rows
        # The later half lies below any titles and header.
        self.later = full[max(len(full) // 2, 1) :] or (full if len(rows) > 1 else [])
        self.kinds: dict[int, str] = {}
        """The columns that hold numbers or dates."""
        self.words: dict[int, Counter[str]] = {}
        """The other columns, with how often each of their words comes."""
        distinct_rows = [cells for cells in self.rows if cells != self.rows[0]] + self.rows[:1]
        for place in range(self.width):
            if _JUDGED_COLUMNS <= place < self.width - 2:
                continue
            kinds = Counter(kind_of(cells[place]) for cells in self.later[:_JUDGED_ROWS])
            del kinds["missing"]
            kind = max(("number", "date"), key=kinds.__getitem__)
            if kinds[kind] > kinds.total() / 2:
                self.kinds[place] = kind
            elif kinds:
                self.words[place] = Counter(cells[place] for cells in distinct_rows)
        # A survey writes an option's label both above its column and wherever it was ticked.
        varied = {at: seen for at, seen in self.words.items() if _is_varied(seen, self.rows[0][at])}
        if varied or self.kinds:
            self.words = varied

    def values_and_words(self, row: Row) -> tuple[int, int]:
        """In the columns of numbers and dates, how many cells fit, and how many do not."""
        found = [(kind_of(row.cells[at]), kind) for at, kind in self.kinds.items() if at < len(row.cells)]
        values = sum(kind == wanted for kind, wanted in found)
        return values, sum(kind != "missing" for kind, _ in found) - values

    def recurring_share(self, row: Row) -> float:
        """The share of its words that come again in their own columns."""
        words = [(row.cells[at], seen) for at, seen in self.words.items() if at < len(row.cells)]
        # Nothing comes again in a column of names, so that says nothing.
        counts = [
            seen[word] for word, seen in words if word and (seen[word] > 1 or len(seen) < 0.7 * seen.total())
        ]
        return sum(count > 1 for count in counts) / max(len(counts), 1)

    def is_data(self, row: Row) -> bool:
        values, words = self.values_and_words(row)
        if values or words:
            return values > words or (self.recurring_share(row) > 0.5 and values > 0)
        if len(self.rows) == 1:
            return sum(kind_of(cell) != "word" for cell in row.filled) > len(row.filled) / 2
        return self.recurring_share(row) > 0.7

    def strangeness(self, row: Row) -> float:
        """How unlike the table's rows it is, from 0 to 3. One stray word among numbers gives 1."""
        if len(row.cells) != self.width:
            return 0.5
        if self._repeats_years(row):
            return 3
        if self.is_data(row) or self.is_units(row) or self.recurring_share(row) > 0:
            return 0
        if "word" not in map(kind_of, row.cells[:_JUDGED_COLUMNS]):
            return 0
        strays = {
            row.cells[at]
            for at in self.kinds
            if kind_of(row.cells[at]) == "word" and all(row.cells[at] != cells[at] for cells in self.later)
        }
        new_categories = sum(
            kind_of(row.cells[at]) == "word" and len(seen) <= seen.total() / 2
            for at, seen in self.words.items()
        )
        lacks_key = not row.cells[0] and all(cells[0] for cells in self.rows[len(self.rows) // 2 :])
        signs = len(strays) + 0.6 * new_categories + 0.5 * lacks_key
        return min(max(signs - self.values_and_words(row)[0], 0), 3)

    def names_by_number(self, row: Row) -> bool:
        """Whether a row of mostly numbers is a header all the same, such as years or 0, 1, 2."""
        if len(row.cells) != self.width or len(self.rows) < 2:
            return False
        if self.recurring_share(row) > 0 or len(set(row.cells)) < len(row.cells):
            return False
        if self.values_and_words(row)[1] or (not row.cells[0] and all(cells[0] for cells in self.rows[1:])):
            return True
        places = [at for at in self.kinds if at < _JUDGED_COLUMNS and row.cells[at]]
        if not places or not all(re.fullmatch(r"\d{1,4}(\.0)?", row.cells[at]) for at in places):
            return False
        numbers = [float(row.cells[at]) for at in places]
        steps = {after - before for before, after in pairwise(numbers)}
        below = [cells[at] for cells in self.rows if cells != row.cells for at in places]
        if all(1900 <= number <= 2100 for number in numbers) and min(steps, default=1) > 0:
            return _has_few_years(below)
        counts_up = steps == {1} and numbers[0] in (0, 1)
        return counts_up and (len(numbers) > 3 or (numbers[0] == 0 and not all(map(str.isdigit, below))))

    def is_units(self, row: Row) -> bool:
        if len(row.cells) != self.width:
            return False
        if set(row.filled) == {"-"} and self.kinds and self.width > 1:
            return True  # A dash stands for no unit.
        if row.cells[0].startswith('{"ImportId"'):
            return True  # Qualtrics describes each column for its own use.
        values, words = self.values_and_words(row)
        if values or not words:
            return False
        units = sum(bool(UNITS.fullmatch(cell)) for cell in row.filled)
        if self.recurring_share(row) > 0 and units < len(row.filled):
            return False
        only_over_numbers = 1 < words == len(row.filled) < self.most_filled
        return only_over_numbers or units >= len(row.filled) / 2

    def spans(self, cells: list[str]) -> bool:
        """Whether the cells reach across the table, as a title does not."""
        filled = sum(map(bool, cells))
        if len(cells) != self.width and not filled == self.most_filled > 1:
            return False
        return filled > self.most_filled / 2 or (not cells[0] and all(cells[1:]))

    def is_complete(self, cells: list[str]) -> bool:
        """Whether the cells give each column that is in use a label of its own."""
        return len(set(cells) - {""}) >= self.most_filled

    def _repeats_years(self, row: Row) -> bool:
        """Such as 2023, 2024, 2023, 2024 below two group names."""
        years = Counter(row.cells[at] for at in self.kinds if row.cells[at])
        if len(years) < 2 or years.total() < 2 * len(years) or not holds_years(row):
            return False
        return _has_few_years([cells[at] for cells in self.later for at in self.kinds])


def holds_years(row: Row) -> bool:
    """Whether its numbers are all years."""
    numbers = [cell for cell in row.filled if kind_of(cell) == "number"]
    return len(numbers) > 1 and all(map(_YEAR.fullmatch, numbers))


def _is_varied(words: Counter[str], top_word: str) -> bool:
    return len(words.keys() - {"", top_word}) > 1 or (bool(top_word) and words[top_word] > 1)


def _usual_width(rows: list[Row]) -> int:
    """The width that accounts for the most cells, since titles can outnumber the rows of a short table."""
    lengths = Counter(len(row.cells) for row in rows)
    if lengths.total() - lengths[1] > 1:
        del lengths[1]
    return max(lengths, key=lambda length: ((lengths[length] - 1) * length, length))


def _has_few_years(cells: list[str]) -> bool:
    return sum(bool(_YEAR.fullmatch(cell)) for cell in cells) < len(cells) / 10
