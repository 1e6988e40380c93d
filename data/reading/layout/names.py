"""From the rows of a header to one name for each column."""

from collections import Counter
from collections.abc import Collection
from itertools import groupby

from assay.data.reading.parts import clean_name
from assay.data.reading.words import kind_of, plain_name


def joined_names(header: list[list[str]], expected: Collection[str] = ()) -> list[str]:
    """Each column's labels from top to bottom. One label is enough if the caller `expected` it as a name.

    >>> joined_names([["town", "2023", "", "2024", ""], ["", "in", "out", "in", "out"]])
    ['town', '2023 in', '2023 out', '2024 in', '2024 out']
    >>> joined_names([["town", "size", "", "age", ""], ["", "width", "height", "years", "days"]])
    ['town', 'width', 'height', 'years', 'days']
    """
    if len(header) == 1:
        return list(map(clean_name, header[0]))
    columns = [_distinct_labels(labels) for labels in zip(*_with_groups_filled(header), strict=True)]
    uses = Counter(label for labels in columns for label in labels)
    lowest_suffice = all(
        uses[labels[-1]] == 1 and all(uses[group] > 1 for group in labels[:-1])
        for labels in columns
        if labels
    )
    names = []
    for labels in columns:
        name = " ".join(labels[-1:] if lowest_suffice else labels)
        wanted = [label for label in labels if label in expected and uses[label] == 1]
        names.append(wanted[0] if wanted and name not in expected else name)
    return names


def _with_groups_filled(header: list[list[str]]) -> list[list[str]]:
    """A group's label is written once, above its first column, and ends where a label above it does."""
    rows = [list(map(clean_name, cells)) for cells in header]
    for level, row in enumerate(rows):
        for place in range(1, len(row)):
            same_parent = all(upper[place] == upper[place - 1] for upper in rows[:level])
            below = [lower[place - 1 : place + 1] for lower in rows[level + 1 :]]
            has_members = any(right and left not in ("", row[place - 1]) for left, right in below)
            if not row[place] and same_parent and has_members:
                row[place] = row[place - 1]
    return rows


def _distinct_labels(labels: tuple[str, ...]) -> list[str]:
    """Survey tools repeat a name in another spelling, such as Start Date below StartDate."""
    return [next(alike) for _, alike in groupby(filter(None, labels), plain_name)]


def fitted_names(names: list[str], rows: list[list[str]]) -> list[str]:
    """As many names as the rows have cells, where the difference has a harmless cause."""
    if not rows or len(rows[0]) == len(names):
        return names
    width = len(rows[0])
    if width < len(names):
        return names if any(names[width:]) else names[:width]
    if not any(any(cells[len(names) :]) for cells in rows):
        return names + [""] * (width - len(names))
    # R writes no name above its row names.
    labels = [cells[0] for cells in rows]
    are_row_numbers = labels == [str(number + 1) for number in range(len(labels))]
    are_row_names = len(set(labels)) == len(labels) and all(kind_of(label) == "word" for label in labels)
    if width == len(names) + 1 and len(rows) > 2 and (are_row_numbers or are_row_names):
        return ["", *names]
    return names
