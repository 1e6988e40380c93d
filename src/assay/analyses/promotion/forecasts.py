"""Set two forecasts against each other, from the origins that follow what either learned from."""

import numpy as np

from assay.analyses.fitted import Blend, Model
from assay.analyses.forecast.backtests import ForecastScoring, backtest
from assay.analyses.forecast.forecasters import forecast, members_of
from assay.analyses.forecast.history import Cases
from assay.analyses.forecast.past import Past
from assay.analyses.promotion.paired import PairedTest, paired_test
from assay.data.rows import Rows

_LEAST_BLOCKS, _MOST_BLOCKS = 3, 50


def compare_forecasts(
    scoring: ForecastScoring, old: tuple[Past, Model | Blend], new: tuple[Past, Model | Blend], as_old: Rows
) -> PairedTest | None:
    """`as_old` is the newer table, as the older model reads it. None if too few times are new to both."""
    (old_past, old_model), (new_past, new_model) = old, new
    history, earlier = new_past.timeline.history(new_past.frame), old_past.request(as_old.data.frame)
    old_places = np.full(len(history.ticks) + 1, -1)
    old_places[history.place_of_row] = earlier.places
    old_end, new_end = (members_of(model)[0][1].last_tick for model in (old_model, new_model))
    test = backtest(history, new_past.ranges.season, new_end)
    origins = old_places[test.cases.origins]
    usable = (origins >= 0) & (earlier.history.ticks[origins] >= old_end)
    test, old_cases = test.take(usable), Cases(origins, test.cases.steps).take(usable)
    times, order = np.unique(history.ticks[test.cases.targets], return_inverse=True)
    if len(times) < _LEAST_BLOCKS:
        return None
    # Errors within a horizon of one another go together.
    count = int(np.clip(len(times) // history.timeline.horizon, _LEAST_BLOCKS, _MOST_BLOCKS))
    old_forecasts = forecast(old_model, earlier.history, old_cases)
    new_forecasts = forecast(new_model, history, test.cases)
    result = paired_test(
        lambda places: scoring.of_backtest(test.take(places), old_forecasts[places])[scoring.metric],
        lambda places: scoring.of_backtest(test.take(places), new_forecasts[places])[scoring.metric],
        scoring.merit,
        order * count // len(times),
    )
    return result._replace(rows=len(np.unique(test.cases.targets)))
