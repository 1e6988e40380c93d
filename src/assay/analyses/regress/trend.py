"""Under a time split, find the target's trend, which trees and kernels could not follow beyond their rows."""

import numpy as np
import pandas as pd

from assay.analyses.adjustments import Trend
from assay.analyses.supervised.dating import explained_by_others
from assay.data.frames import elapsed
from assay.data.rows import Rows

_LEAST_TIMES, _MOST_ROWS = 24, 10_000
_LEARNED_SHARES = (0.5, 0.65, 0.8)
_LEAST_GAIN = 0.02


def find_trend(rows: Rows, y: np.ndarray) -> Trend | None:
    """The slope of time in a regression on all the columns, if it would have held each time in the past."""
    column = str(rows.study.split.time)
    times = elapsed(rows.column(column))
    order = np.argsort(times, kind="stable")[:: 1 + len(rows) // _MOST_ROWS]
    times, y, others = times[order], y[order], explained_by_others(rows.take(order), column, calendar=True)
    if len(pd.unique(times)) < _LEAST_TIMES:
        return None
    design = np.column_stack([(times - times.mean()) / times.std(), others])

    def fitted(count: int) -> tuple[float, np.ndarray]:
        """From the earliest rows: the slope, and every row's target less what the other columns explain."""
        X = design[:count] - design[:count].mean(axis=0)
        penalties = np.append(1e-9, np.ones(others.shape[1]))
        coef = np.linalg.solve(X.T @ X + np.diag(penalties), X.T @ y[:count])
        return float(coef[0] / times.std()), y - others @ coef[1:]

    errors = []
    for count in (round(share * len(y)) for share in _LEARNED_SHARES):
        slope, left = fitted(count)
        # Either way the level is that of the latest rows, as a tree's would be.
        each_way = (left - slope * times, left)
        errors.append(
            [np.mean((each[count:] - each[count * 4 // 5 : count].mean()) ** 2) for each in each_way]
        )
    with_trend, without = np.array(errors).T
    if np.median(with_trend - (1 - _LEAST_GAIN) * without) >= 0 or with_trend.sum() >= without.sum():
        return None
    return Trend(column, fitted(len(y))[0], float(times[-1]))
