"""The Bayesian Interchange Format (BIF 0.15), for discrete variables."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from assay.errors import InputError, unknown
from assay.models.network.tables import MOST_STATES, NetworkTables, check_table, lay_out

ROUNDING = 0.02
"""How far from one a row of a table may sum. It is then rescaled."""

_OWN_NAMES = "assay_names"
_TOKEN = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|("[^"\n]*"|[{}()\[\];|]|[^\s{}()\[\];|,]+)', re.DOTALL)
_MARKS = frozenset("{}()[];|")
# pgmpy finds some of these even inside a name.
_KEYWORD = re.compile("network|variable|probability|property|table|default|^type$|^discrete$")
_SIGNS = {"<=": "le_", ">=": "ge_", "≤": "le_", "≥": "ge_", "<": "lt_", ">": "gt_", "+": "_plus", "–": "_to_"}


def read_bif(path: str | Path) -> NetworkTables:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot open {path} ({error.strerror}). Check the path.") from error
    for encoding in ["utf-16"] if content[:2] in (b"\xff\xfe", b"\xfe\xff") else ["utf-8-sig", "gb18030"]:
        try:
            return parse_bif(content.decode(encoding), str(path))
        except UnicodeDecodeError:
            continue
    raise InputError(f"{path} is not text in UTF-8, UTF-16 or GBK. Save it as UTF-8.")


def parse_bif(text: str, source: str = "The text") -> NetworkTables:
    """Read a network. An error names its line.

    >>> parse_bif("variable coin { type discrete [2] {h, t}; } probability (coin) { table 0.4, 0.6; }").values
    array([0.4, 0.6])
    """
    reader = _Reader(text)
    try:
        reader.read_blocks()
    except InputError as error:
        raise InputError(f"{source} is not valid BIF at line {reader.line()}. {error}") from None
    try:
        return reader.network()
    except InputError as error:
        raise InputError(f"{source} is not a whole network. {error}") from None


def format_bif(network: NetworkTables) -> str:
    """Write ASCII that other programs accept. A name that they would refuse is kept in a property."""
    names = _identifiers(network.names, whole_numbers=False)
    states = [_identifiers([str(state) for state in own], whole_numbers=True) for own in network.states]
    lines = ["network unknown {", "}"]
    for node, (name, own) in enumerate(zip(names, states, strict=True)):
        lines += [f"variable {name} {{", f"  type discrete [ {len(own)} ] {{ {', '.join(own)} }};"]
        original = [network.names[node], *network.states[node]]
        if original != [name, *own]:
            escaped = quote(json.dumps(original, ensure_ascii=False), safe=" ,[]")
            escaped = _KEYWORD.sub(lambda word: f"%{ord(word[0][0]):X}{word[0][1:]}", escaped)
            lines.append(f'  property {_OWN_NAMES} = "{escaped}" ;')
        lines.append("}")
    for node, parents in enumerate(network.layout.parents):
        given = " | " + ", ".join(names[parent] for parent in parents) if parents else ""
        lines.append(f"probability ( {names[node]}{given} ) {{")
        rows = network.layout.table(network.values, node).reshape(-1, len(states[node])).tolist()
        for combination, row in zip(product(*(states[parent] for parent in parents)), rows, strict=True):
            label = f"({', '.join(combination)})" if parents else "table"
            lines.append(f"  {label} {', '.join(map(repr, row))};")
        lines.append("}")
    return "\n".join(lines) + "\n"


def _identifiers(names: Sequence[str], whole_numbers: bool) -> list[str]:
    """Distinct words of ASCII letters, digits and underscores, as like the names as they can be.

    >>> _identifiers(["age", "<= 1.5", "高", "a b", "a_b", "7"], whole_numbers=True)
    ['age', 'le_1_5', 'u9AD8', 'a_b_2', 'a_b', '7']
    """

    def spell(name: str) -> str:
        if whole_numbers and re.fullmatch("[0-9]{1,9}", name):
            return name
        if not re.fullmatch(r"\w+", name, re.ASCII):
            name = re.sub("|".join(map(re.escape, _SIGNS)), lambda sign: _SIGNS[sign[0]], name)
            name = re.sub(r"(?<!\w)-(?=\d)", "minus_", name)
            name = "".join(f"u{ord(c):04X}" if c.isalnum() and not c.isascii() else c for c in name)
            name = re.sub("[^A-Za-z0-9]+", "_", name).strip("_")
        name = _KEYWORD.sub(lambda word: word[0].upper(), name)
        return name if name[:1].isalpha() else f"x{name}"

    spelled = [spell(name) for name in names]
    taken = {name for name, word in zip(names, spelled, strict=True) if name == word}
    for place, (name, word) in enumerate(zip(names, spelled, strict=True)):
        copy = 1
        while name != word and spelled[place] in taken:
            copy += 1
            spelled[place] = f"{word}_{copy}"
        taken.add(spelled[place])
    return spelled


def _tokens(text: str, start: int) -> Iterator[re.Match[str]]:
    return (match for match in _TOKEN.finditer(text, start) if match[1])


class _Reader:
    """Recursive descent over the tokens. Commas count as spaces."""

    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0
        self.tokens = _tokens(text, 0)
        self.states: dict[str, dict[str, int]] = {}
        self.own_names: dict[str, list[Any]] = {}
        self.parents: dict[str, list[str]] = {}
        self.tables: dict[str, np.ndarray] = {}

    def line(self) -> int:
        return self.text.count("\n", 0, self.position) + 1

    def read_blocks(self) -> None:
        """A table needs its variables' states, and may come before them, so the tables are read last."""
        tables = []
        for match in self.tokens:
            self.position = match.start()
            if match[1] == "network":
                self._header()
            elif match[1] == "variable":
                self._variable()
            elif match[1] == "probability":
                tables.append(match.end())
                list(self._until("}"))
            else:
                raise InputError(f"Expected 'network', 'variable' or 'probability', not {match[1][:40]!r}.")
        for start in tables:
            self.tokens = _tokens(self.text, start)
            self._probability()

    def network(self) -> NetworkTables:
        if not self.states:
            raise InputError("It declares no variable.")
        for name in self.states:
            if name not in self.tables:
                raise InputError(f"Variable {name!r} has no probability block. Add one.")
        labels = [self.own_names.get(name, [name, *states]) for name, states in self.states.items()]
        names, states = [str(own[0]) for own in labels], [own[1:] for own in labels]
        if len(set(names)) < len(names):
            raise InputError(f"Two variables have one name. Remove their {_OWN_NAMES} properties.")
        places = {name: place for place, name in enumerate(self.states)}
        parents = [tuple(places[parent] for parent in self.parents[name]) for name in places]
        layout = lay_out(names, [len(own) for own in states], parents)
        values = np.concatenate([self.tables[name].ravel() for name in places])
        return NetworkTables(names, states, layout, layout.normalise(values))

    def _header(self) -> None:
        self._words("{")
        for token in self._until("}"):
            self._property(token)

    def _variable(self) -> None:
        words = self._words("{")
        if len(words) != 1 or words[0] in self.states:
            raise InputError("Give each variable one name of its own, in quotes if it has spaces.")
        name, properties = words[0], []
        states: list[str] = []
        for token in self._until("}"):
            if token != "type" or states:
                properties.append(self._property(token))
                continue
            if self._words("[") != ["discrete"]:
                raise InputError(f"Variable {name!r} is not discrete, and only discrete ones can be read.")
            declared = " ".join(self._words("]"))
            self._expect("{")
            states = self._words("}")
            self._expect(";")
            if declared != str(len(states)) or len(set(states)) < len(states):
                raise InputError(
                    f"{name!r} declares {declared} states and lists {len(set(states))} distinct."
                )
        if not 0 < len(states) <= MOST_STATES:
            raise InputError(f"Give {name!r} a line 'type discrete' with 1 to {MOST_STATES:,} states.")
        self.states[name] = {state: place for place, state in enumerate(states)}
        for words in properties:
            if words[:1] == [_OWN_NAMES]:
                self.own_names[name] = _own_names(words[-1].strip('"'), len(states))

    def _probability(self) -> None:
        self._expect("(")
        members = [self._word(token) for token in self._until(")") if token != "|"]
        for member in members:
            if member not in self.states:
                raise unknown("variable", member, self.states)
        if not members or members[0] in self.tables or len(set(members)) < len(members):
            raise InputError("Give each variable one probability block, naming it and each parent once.")
        name, *parents = members
        shape = [len(self.states[member]) for member in (*parents, name)]
        check_table(name, parents, shape)
        table, default = np.full(shape, np.nan), np.full(shape[-1], np.nan)
        self._expect("{")
        for token in self._until("}"):
            if token == "(":
                row = self._row(parents)
                if not np.isnan(table[row][0]):
                    raise InputError(f"This row of {name!r} was given before. Remove one of the two.")
                table[row] = self._distributions(shape[-1], 1)[:, 0]
            elif token == "table":  # Here the variable's own state changes slowest.
                table = self._distributions(shape[-1], math.prod(shape[:-1])).T.reshape(shape)
            elif token == "default":
                default = self._distributions(shape[-1], 1)[:, 0]
            else:
                self._property(token)
        table = np.where(np.isnan(table), default, table)
        if np.isnan(table).any():
            raise InputError(f"The table of {name!r} lacks rows. Give them all, or a 'default' row.")
        self.parents[name], self.tables[name] = parents, table

    def _row(self, parents: list[str]) -> tuple[int, ...]:
        states = self._words(")")
        if len(states) != len(parents):
            raise InputError(f"Name {len(parents)} states, one for each parent, not {len(states)}.")
        for parent, state in zip(parents, states, strict=True):
            if state not in self.states[parent]:
                raise unknown(f"state of {parent!r}:", state, self.states[parent])
        return tuple(self.states[parent][state] for parent, state in zip(parents, states, strict=True))

    def _distributions(self, states: int, count: int) -> np.ndarray:
        words = self._words(";")
        try:
            numbers = np.array([float(word) for word in words])
        except ValueError as error:
            raise InputError(f"Expected probabilities and then ';' ({error}).") from None
        if len(numbers) != states * count:
            raise InputError(f"Expected {states * count} probabilities, not {len(numbers)}.")
        numbers = numbers.reshape(states, count)
        if not ((numbers >= 0) & (numbers <= 1 + ROUNDING)).all() or abs(numbers.sum(0) - 1).max() > ROUNDING:
            raise InputError("Probabilities must lie between 0 and 1, and sum to 1 over the states.")
        return numbers

    def _property(self, token: str) -> list[str]:
        if token != "property":
            raise InputError(f"Did not expect {token[:40]!r} here.")
        return list(self._until(";"))

    def _words(self, end: str) -> list[str]:
        return [self._word(token) for token in self._until(end)]

    def _word(self, token: str) -> str:
        if token in _MARKS:
            raise InputError(f"Expected a name or a number, not {token!r}.")
        return token[1:-1] if len(token) > 1 and token[0] == token[-1] == '"' else token

    def _expect(self, mark: str) -> None:
        for token in self._until(mark):
            raise InputError(f"Expected {mark!r}, not {token[:40]!r}.")

    def _until(self, end: str) -> Iterator[str]:
        for match in self.tokens:
            self.position = match.start()
            if match[1] == end:
                return
            yield match[1]
        raise InputError(f"The file ends where {end!r} is expected.")


def _own_names(escaped: str, states: int) -> list[Any]:
    damaged = InputError(f"The property {_OWN_NAMES} does not fit its variable. Remove the property.")
    try:
        names = json.loads(unquote(escaped))
    except (ValueError, RecursionError):
        raise damaged from None
    if not isinstance(names, list) or not all(isinstance(name, str | int | float) for name in names):
        raise damaged
    if len(names) != states + 1 or len(set(map(str, names[1:]))) != states:
        raise damaged
    return names
