"""The plans of a study's two multilayer perceptrons, which are unlike so that a blend gains from both.

`mlp` is regularised for noisy tables, and embeds its numbers as RealMLP does. `deep_mlp` trains for longer
with little restraint, which wins where the target is a smooth function of the columns.
"""

import math
from itertools import pairwise

from assay.analyses.registry import Plan, Settings, Shape
from assay.analyses.supervised.families.neural_budget import WORK, Budget, budget_for
from assay.language import say
from assay.models.neural.layers import EMBEDDING_SIZE

_SMALL_TABLE_ROWS = 3000
_LEAST_VALIDATED_ROWS = 200
_MOST_EMBEDDED = 48
_MOST_MEMBERS = {"quick": 1, "standard": 2, "thorough": 6}
_EMBEDDING_PRODUCTS = 200
_MEMORY_EPOCHS = 12
"""Weight decay forgets a weight in about this many epochs, whatever the rows and the rate."""


def plan_mlp(shape: Shape) -> Plan:
    is_small = shape.rows <= _SMALL_TABLE_ROWS
    sizes = (64, 64) if is_small else (96, 96)
    embedded = min(shape.columns, _MOST_EMBEDDED)
    row_products = _weights(shape, sizes) + embedded * (EMBEDDING_SIZE * sizes[0] + _EMBEDDING_PRODUCTS)
    # A few rows need more epochs for the same number of steps.
    epochs = min(max(40, 50_000 // max(shape.rows, 1)), 100)
    budget = budget_for(shape.rows, row_products, epochs, _products(shape))
    # Networks that see each row only a few times do not overfit. A noisy class needs more restraint.
    dropout = (0.3 if is_small else 0.2) * (1 if shape.classes else 0.5) * min(1, budget.epochs / 40)
    stops_early = is_small and shape.rows >= max(_LEAST_VALIDATED_ROWS, 10 * shape.classes)
    settings = _descent(shape, budget, rate=0.004, least_memory=800 if stops_early else 200)
    settings |= {
        "hidden_layer_sizes": sizes,
        "n_embedded": embedded,
        "dropout": round(dropout, 2),
        "n_members": _members(shape, _products(shape) / row_products, budget),
    }
    if stops_early:
        # Each member holds out other rows. On a longer table, running the whole schedule does better.
        settings |= {"early_stopping": True, "averaging": 0.99, "n_iter_no_change": epochs // 3, "tol": 0}
    return Plan(settings, max_rows=budget.max_rows, varies_with_seed=True)


def plan_deep_mlp(shape: Shape) -> Plan:
    sizes = (48, 48, 48) if shape.rows <= _SMALL_TABLE_ROWS else (80, 80, 80)
    row_products = _weights(shape, sizes)
    epochs = min(max(80, 120_000 // max(shape.rows, 1)), 200)
    # A small table leaves it little to add to a blend.
    products = _products(shape) * (0.3 if shape.rows <= _SMALL_TABLE_ROWS else 1)
    budget = budget_for(shape.rows, row_products, epochs, products)
    settings = _descent(shape, budget, rate=0.008, least_memory=400 if shape.classes else 2000)
    settings |= {"hidden_layer_sizes": sizes, "n_members": _members(shape, products / row_products, budget)}
    skip = say("It runs by default only when effort is standard or thorough.")
    return Plan(
        settings,
        max_rows=budget.max_rows,
        varies_with_seed=True,
        skip=skip if shape.effort == "quick" else None,
    )


def _products(shape: Shape) -> float:
    """The forward multiplications of one fit: about a second of one core at 10,000 rows."""
    return min(1.3e8 * math.sqrt(max(shape.rows, 1)), 5e10) * WORK[shape.effort]


def _members(shape: Shape, row_visits: float, budget: Budget) -> int:
    """What one network leaves of the affordable visits to rows goes to further members."""
    return min(max(int(row_visits / (budget.rows * budget.epochs)), 1), _MOST_MEMBERS[shape.effort])


def _descent(shape: Shape, budget: Budget, rate: float, least_memory: int) -> Settings:
    """Weight decay takes at least `least_memory` steps to forget a weight."""
    batch = 32 if budget.rows <= _SMALL_TABLE_ROWS else 64 if budget.rows <= 50_000 else 256
    # Adam moves every weight by about the rate, so a unit with many inputs needs a lower one.
    rate = min(rate, round(0.08 / math.sqrt(max(shape.columns, 1)), 5))
    memory_steps = max(_MEMORY_EPOCHS * budget.rows / batch, least_memory)
    return {
        "activation": "silu",
        "learning_rate": "cosine",
        "learning_rate_init": rate,
        "beta_2": 0.98,
        "alpha": 0.0,
        "weight_decay": float(f"{1 / (rate * memory_steps):.2g}"),
        "batch_size": batch,
        "max_iter": budget.epochs,
    }


def _weights(shape: Shape, sizes: tuple[int, ...]) -> int:
    widths = (shape.columns, *sizes, max(shape.classes, 1))
    return sum(inputs * units for inputs, units in pairwise(widths))
