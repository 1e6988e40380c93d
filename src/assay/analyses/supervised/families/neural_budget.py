"""How long a study trains a network, decided from the table's shape and never from the clock."""

from typing import NamedTuple

from assay.analyses.registry import Settings

FIT_PRODUCTS = 25_000_000_000
"""The forward multiplications that one fit may spend: a few seconds on one core."""
WORK = {"quick": 0.25, "standard": 1.0, "thorough": 4.0}
"""What each effort multiplies a budget by."""
_FEWEST_EPOCHS, _FEWEST_ROWS = 5, 2000


class Budget(NamedTuple):
    rows: int
    max_rows: int
    epochs: int
    batch: int

    def alpha(self, prior: float) -> float:
        """The weight decay of a normal prior with this precision, which matters less as the rows grow."""
        return float(f"{prior * self.batch / self.rows:.2g}")

    def settings(self, prior: float) -> Settings:
        return {"max_iter": self.epochs, "batch_size": self.batch, "alpha": self.alpha(prior)}


def budget_for(rows: int, row_products: int, epochs: int, products: float = FIT_PRODUCTS) -> Budget:
    """Give up epochs first, and then rows, until the fit is affordable.

    >>> budget_for(1_000_000, row_products=10_000, epochs=20)
    Budget(rows=500000, max_rows=500000, epochs=5, batch=256)
    """
    visits = int(products / row_products)
    max_rows = max(visits // _FEWEST_EPOCHS, _FEWEST_ROWS)
    rows = max(min(rows, max_rows), 1)
    batch = 32 if rows <= 10_000 else 64 if rows <= 50_000 else 256
    return Budget(rows, max_rows, max(min(epochs, visits // rows), _FEWEST_EPOCHS), min(batch, rows))
