"""An entry joins an estimator, its plan and its explanation. Each kind lists its own in `candidates.py`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, NamedTuple

import pandas as pd

from assay.blocks import Block
from assay.data.prepared import Form, TrainingRows
from assay.data.rows import Rows
from assay.errors import unknown
from assay.language import say
from assay.study.settings import KINDS, Effort

BASELINE = "baseline"
SMOOTHING = "smoothing"
"""It takes a series and not rows, so only a forecast has it."""
BLEND = "blend"
"""A candidate without an entry: it has no estimator of its own, and mixes the others."""

Settings = dict[str, Any]


class Shape(NamedTuple):
    """What a plan is made from."""

    rows: int
    columns: int
    """Of the estimator's form."""
    classes: int = 0
    """0 where the target has none."""
    layout: tuple[int, ...] | None = None
    """(height, width, channels) when the columns are an image; (steps, channels) when a sequence."""
    effort: Effort = "standard"


@dataclass(frozen=True)
class Plan:
    """How a study uses an estimator on a table of one shape. Nothing here depends on the clock."""

    settings: Settings = field(default_factory=dict)
    """Where a study departs from the class's defaults. These alone apply under `tune=false`."""
    search: Sequence[Settings] = ()
    """Changes to `settings` that tuning compares. The first wins a tie."""
    max_rows: int | None = None
    """Fit on a sample of this size when there are more rows."""
    skip: str | None = None
    """Why it is not run on this table unless the user names it."""
    varies_with_seed: bool = False
    """Whether the mean of fits with other seeds is better than one. A saved blend then has several."""


class Tested(NamedTuple):
    """The tests of a model's coefficients."""

    blocks: list[Block]
    table: pd.DataFrame


def _default_plan(shape: Shape) -> Plan:
    return Plan()


def _no_explanation(estimator: Any, rows: TrainingRows) -> list[Block]:
    return []


@dataclass(frozen=True)
class Algorithm:
    """Any scikit-learn estimator fits into one, with the defaults."""

    kind: str
    name: str
    """As `--models` gives it."""
    title: str
    estimator: Callable[..., Any]
    """Makes an unfitted estimator."""
    takes: Form = "scaled"
    plan: Callable[[Shape], Plan] = _default_plan
    explain: Callable[[Any, TrainingRows], list[Block]] = _no_explanation
    """Says what a fitted estimator learned, in a size that does not grow with the rows."""
    test: Callable[[Rows, Settings], Tested] | None = None
    """Gets the estimator's parameters and every row with a target, so no model may use its result."""

    @property
    def class_name(self) -> str:
        return type(self.estimator()).__name__

    def described(self) -> str:
        return say(self.title)


def algorithms_for(kind: str) -> dict[str, Algorithm]:
    """By name, the simplest first."""
    entries = import_module(f"assay.analyses.{kind}.candidates").ALGORITHMS
    return {algorithm.name: algorithm for algorithm in entries}


def all_algorithms(of_series: bool = False) -> list[Algorithm]:
    """Those that learn from rows and, if asked, the one that learns from a series."""
    entries = [algorithm for kind in KINDS for algorithm in algorithms_for(kind).values()]
    return [algorithm for algorithm in entries if of_series or algorithm.name != SMOOTHING]


def find_algorithm(kind: str, name: str) -> Algorithm:
    algorithms = algorithms_for(kind)
    if name not in algorithms:
        raise unknown(f"model for kind {kind}:", name, algorithms)
    return algorithms[name]


def title_of(kind: str, name: str) -> str:
    if name == BLEND:
        return say("A weighted mix of the other models")
    algorithms = algorithms_for(kind)
    return algorithms[name].described() if name in algorithms else say("Your own estimator")
