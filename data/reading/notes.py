"""What was skipped or reinterpreted, counted over all the batches so that each thing is reported once."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from assay import language
from assay.language import counted, listed

SHOWN = 5
_NAMED_COLUMNS = 10
_DOUBTS = ("other_order", "other_mark")


def brief(text: str) -> str:
    return text if len(text) <= 40 else text[:39] + "…"


@dataclass
class Tally:
    count: int = 0
    examples: dict[str, None] = field(default_factory=dict)
    columns: dict[str, None] = field(default_factory=dict)

    @property
    def shown(self) -> str:
        return ", ".join(islice(self.examples, SHOWN)) + (", …" if len(self.examples) > SHOWN else "")


class Notes:
    def __init__(self) -> None:
        self._uncounted: dict[str, None] = {}
        self._tallies: dict[tuple[str, str | None], Tally] = {}

    def tell(self, sentence: str) -> None:
        """Note something that has no count."""
        self._uncounted[sentence] = None

    def add(self, kind: str, count: int, examples: Iterable[object] = (), column: str | None = None) -> None:
        """Count more of a kind that `_sentence` knows."""
        if not count:
            return
        # Stray cells are named column by column, until that would flood the report.
        apart = kind == "stray" and (
            (kind, column) in self._tallies or sum(key[0] == kind for key in self._tallies) < _NAMED_COLUMNS
        )
        tally = self._tallies.setdefault((kind, column if apart else None), Tally())
        tally.count += count
        if len(tally.examples) <= SHOWN:
            tally.examples |= dict.fromkeys(map(str, islice(examples, SHOWN + 1)))
        if column is not None:
            tally.columns[column] = None

    def tally(self, kind: str) -> Tally:
        return self._tallies.get((kind, None), Tally())

    def sentences(self) -> list[str]:
        return [
            *self._uncounted,
            *(_sentence(kind, tally) for (kind, _), tally in self._tallies.items()),
        ]

    def doubts(self) -> list[str]:
        """Those of the sentences that suggest that other cells were misread."""
        return [_sentence(kind, self.tally(kind)) for kind in _DOUBTS if self.tally(kind).count]


def _sentence(kind: str, tally: Tally) -> str:
    say = partial(
        language.say,
        lines=counted(tally.count, "line"),
        rows=counted(tally.count, "row"),
        cells=counted(tally.count, "cell"),
        count=counted(tally.count, "column"),
        examples=tally.shown,
        columns=listed(tally.columns),
    )
    return {
        "above": say("Skipped above the table: {lines} ({examples}). read.header changes this."),
        "units": say("Skipped as units below the header: {lines} ({examples})."),
        "below": say(
            "Skipped as notes or totals below the table: {lines} ({examples}). read.last_line changes this."
        ),
        "blank": say("Skipped for being blank: {rows}."),
        "repeated": say("Skipped for repeating the header: {rows} (line {examples})."),
        "broken": say(
            "Skipped for having the wrong number of cells: {rows} (line {examples}). read.broken_rows "
            "changes this."
        ),
        "padded": say("Filled up with missing values: {rows} (line {examples})."),
        "merged": say("Given the value of the merged cell above: {cells}."),
        "void": say("Left out for having neither a name nor values: {count}."),
        "unnamed": say("Named by position, for having no name: {columns}."),
        "missing": say(
            "Read as missing: {cells} holding {examples}, in {columns}. read.not_missing changes this."
        ),
        "literal": say("NA is read as a code like the others in {columns}. read.missing changes this."),
        "infinite": say("Read as missing for being infinite: {cells} in {columns}."),
        "stray": say(
            "Read as missing for not fitting the type of {columns}: {cells}, namely {examples}. Correct "
            "them, or set columns.NAME.type."
        ),
        "comma": say("Read with a decimal comma: {cells} in {columns}."),
        "formatted": say(
            "Read as numbers, without separators, currency signs or units: {cells} in {columns}, such as "
            "{examples}."
        ),
        "converted": say("Converted to the column's unit: {cells} in {columns}, such as {examples}."),
        "timed": say(
            "Durations and times of day were read as numbers: {cells} in {columns}, such as {examples}."
        ),
        "limit": say("Read as the limit that they name: {cells} in {columns}, such as {examples}."),
        "flag": say("Added to mark the values that lie beyond a limit: {columns}."),
        "variants": say(
            "Read as another spelling of a category: {cells} holding {examples}, in {columns}. "
            "columns.NAME.exact changes this."
        ),
        "other_mark": say(
            "Read with the other decimal mark, which alone fits them: {cells} in {columns}, such as "
            "{examples}. If all the numbers are written so, set read.decimal."
        ),
        "other_order": say(
            "Read with day and month in the other order, which alone fits them: {cells} in {columns}, such "
            "as {examples}. If all the dates are written so, set read.day_first."
        ),
        "percent": say("Per cents were divided by 100: {cells} in {columns}."),
        "unsure_mark": say(
            "The numbers in {columns} do not show which mark is the decimal one, and were read so: "
            "{examples}. Set read.decimal if that is wrong."
        ),
        "unsure_order": say(
            "Day and month cannot be told apart in {columns}, and were read so: {examples}. Set "
            "read.day_first to true or false."
        ),
        "year_first": say(
            "The dates in {columns} were read with the year first: {examples}. If it comes last, set "
            "read.day_first."
        ),
        "unsure_year": say(
            "The dates in {columns} may start with the year, but were read so: {examples}. If that is wrong, "
            "save them with years of four digits."
        ),
        "serial": say("Numbers were read as dates in {columns}: {examples}."),
        "zoned": say("Times were converted to UTC: {cells} in {columns}."),
        "mixed": say(
            "Read as words, since too many cells are not numbers or dates of one kind: {columns}, with "
            "{examples}. columns.NAME.type changes this."
        ),
        "empty": say("Nothing can be learned from {columns}, for having no values."),
        "constant": say("Nothing can be learned from {columns}, for having one value throughout."),
        "id": say("Not used as features, for identifying rows: {columns}. columns.NAME.role changes this."),
        "free_text": say("Read as free text: {columns}. columns.NAME.type and role change this."),
    }[kind]
