"""Fit the candidates to a history, and back-test them in the folds."""

from dataclasses import replace

import numpy as np
from sklearn.base import clone

from assay import codec
from assay.analyses.fitted import Model
from assay.analyses.forecast.backtests import Backtest, ForecastScoring, backtest
from assay.analyses.forecast.features import SEQUENCE_CHANNELS, Features
from assay.analyses.forecast.forecasters import Regressed, SeasonalNaive, Smoothed, forecast
from assay.analyses.forecast.history import Cases, History, history_of
from assay.analyses.forecast.patterns import find_pattern, find_season
from assay.analyses.metrics import Outcomes
from assay.analyses.records import Candidate, FoldScores, Trained, Validation
from assay.analyses.registry import BASELINE, SMOOTHING, Plan, Settings, Shape
from assay.analyses.regress.fitting import RegressFitting, RegressScoring
from assay.analyses.supervised import blending
from assay.analyses.supervised.families.smoothing import explain_series
from assay.analyses.supervised.fitting import MOST_KEPT_BYTES, SupervisedFitting
from assay.blocks import Block, Text
from assay.data.columns import Column
from assay.data.prepared import TrainingRows
from assay.data.reading import Dataset
from assay.data.recipe import Preparation
from assay.data.rows import Rows
from assay.data.splitting import Folds
from assay.language import counted, say
from assay.models.threads import parallel_map
from assay.study import Study
from assay.study.preparing import Layout, Splitting

_CHANGE, _TICK = "change from anchor", "tick of target"
_CASES = {"quick": 0.3, "standard": 1, "thorough": 3}
_LEAST_CASES, _MOST_CASES = 12_000, 200_000
_LEARN_FROM_MANY = ("boosting", "mlp")
"""These gain from all the cases that a long history has. The others get `_LEAST_CASES`."""
_KERNEL_CASES = 2_000
_USUAL_COLUMNS = 40
_PRIOR_HORIZONS, _LEAST_WEIGHT = 8, 0.02
_FEW_SERIES, _MOST_SMOOTHED_SERIES = 4, 60


class _CaseFitting(SupervisedFitting):
    """An ordinary regression, on a table with a row for each origin and step."""

    def shape(self, candidate: Candidate, rows: Rows) -> Shape:
        columns = len(rows.features)
        layout = (columns // SEQUENCE_CHANNELS, SEQUENCE_CHANNELS) if _takes_sequence(candidate) else None
        return Shape(len(rows), columns, layout=layout, effort=self.study.effort)


class ForecastFitting(RegressFitting):
    scoring: ForecastScoring

    def shape(self, candidate: Candidate, rows: Rows) -> Shape:
        layout = (1, SEQUENCE_CHANNELS) if _takes_sequence(candidate) else None
        columns = 0 if candidate.algorithm.takes == "sparse" else _USUAL_COLUMNS  # Lags hold no text.
        return Shape(self._case_count(candidate, len(rows)), columns, layout=layout, effort=self.study.effort)

    def plan(self, candidate: Candidate, rows: Rows) -> Plan:
        if candidate.algorithm.name != SMOOTHING:
            return super().plan(candidate, rows)
        series = rows.column(self.study.layout.series).nunique() if self.study.layout.series else 1
        reason = say("It fits each series alone, which is slow for {count:,}.", count=series)
        settings = {"trends": ("damped",), "max_values": 400} if series > _FEW_SERIES else {}
        return Plan(settings, skip=reason if series > _MOST_SMOOTHED_SERIES else None)

    def train(self, candidate: Candidate, rows: Rows) -> Trained:
        return self._learn(candidate, None, rows)

    def fit(self, candidate: Candidate, settings: Settings, rows: Rows) -> tuple[Model, TrainingRows]:
        return self._learn(candidate, settings, rows).model, TrainingRows(rows.X, rows.y)

    def _learn(self, candidate: Candidate, settings: Settings | None, rows: Rows) -> Trained:
        """Without settings, it tunes and explains."""
        name, history, layout = candidate.algorithm.name, history_of(rows), self.study.layout
        pattern = find_pattern(history, layout.known or (), layout.window)
        last_tick, least = (
            int(history.ticks[history.observed].max()),
            0 if rows.labels.min() >= 0 else -np.inf,
        )
        naive = SeasonalNaive(pattern, last_tick, least)
        forecaster: SeasonalNaive
        blocks: list[Block]
        if name == BASELINE:
            forecaster, settings, blocks = naive, {}, [Text(describe_naive(pattern.season))]
        elif name == SMOOTHING:
            settings = self.plan(candidate, rows).settings
            smoother = self.estimator(candidate, {"season": pattern.season} | settings)
            y = history.filled(history.values - naive.effects(history), pattern.season)
            fits = {
                key: clone(smoother).fit(y[span][: -history.timeline.horizon])
                for key, span in history.spans.items()
            }
            forecaster, blocks = Smoothed(**vars(naive), fits=fits), explain_series(fits)
        else:
            squashed = self.scoring.metric in ("mase", "mae") and candidate.algorithm.takes != "design"
            cases = self._case_rows(candidate, history, naive, squashed)
            fitting = _CaseFitting(RegressScoring(cases.study))
            if settings is None:
                trained = fitting.train(candidate, cases)
            else:
                if _takes_sequence(candidate):  # Other rows may show other seasons.
                    settings = settings | {"sequence_shape": fitting.shape(candidate, cases).layout}
                trained = Trained(fitting.fit(candidate, settings, cases)[0], settings, [])
            forecaster = Regressed(
                pattern, last_tick, least, trained.model, _takes_sequence(candidate), squashed
            )
            settings, blocks = trained.settings, [Text(_describe_cases(len(cases))), *trained.blocks]
        return Trained(Model(name, Preparation([], []), forecaster, len(rows)), settings, blocks)

    def _case_count(self, candidate: Candidate, rows: int) -> int:
        name = candidate.algorithm.name
        most = _KERNEL_CASES if name == "svr" else _LEAST_CASES
        if name in _LEARN_FROM_MANY:
            most = int(np.clip(2 * rows, _LEAST_CASES, _MOST_CASES))
        return self.study.sample.get(name, round(most * _CASES[self.study.effort]))

    def _case_rows(
        self, candidate: Candidate, history: History, naive: SeasonalNaive, squashed: bool
    ) -> Rows:
        """The earliest origins are left out while others remain, since their lags are stand-ins."""
        pattern, horizon = naive.pattern, history.timeline.horizon
        origins = np.flatnonzero(history.observed)
        enough = max(2 * pattern.season, pattern.long_season, pattern.window, 4)
        origins = origins[history.ages[origins] >= min(enough, np.median(history.ages[origins]) // 1)]
        total, most = len(origins) * horizon, self._case_count(candidate, len(origins))
        numbers = np.sort(
            np.random.default_rng(candidate.seed).choice(total, min(total, most), replace=False)
        )
        cases = history.answered(history.cases(origins, numbers))
        features = Features(history, history.values - naive.effects(history), pattern, cases)
        frame = features.sequence() if _takes_sequence(candidate) else features.table()
        columns = [
            Column(str(name), "category" if dtype == "category" else "number", "feature")
            for name, dtype in frame.dtypes.items()
        ]
        changes = np.arcsinh(features.changes()) if squashed else features.changes()
        frame = frame.assign(**{_CHANGE: changes, _TICK: history.ticks[cases.targets]})
        return Rows.all(Dataset(frame, columns, []), self._case_study())

    def _case_study(self) -> Study:
        metric = "mae" if self.scoring.metric in ("mase", "mae") else "rmse"
        changes = {"target": _CHANGE, "split": Splitting(time=_TICK), "layout": Layout(), "metric": metric}
        return self.study.model_copy(update=changes)

    def fit_folds(self, candidate: Candidate, trained: Trained, rows: Rows, folds: Folds) -> list[Model]:
        trains = [train for train, _ in folds.pairs(rows)]
        return parallel_map(lambda train: self._learn(candidate, trained.settings, train).model, trains)

    def cross_validate(self, candidate: Candidate, trained: Trained, rows: Rows, folds: Folds) -> Validation:
        """`predictions` holds the forecasts of each fold's back-test, one after another."""
        history, models = history_of(rows), self.fit_folds(candidate, trained, rows, folds)
        tests = fold_backtests(history, folds)
        forecasts = parallel_map(
            lambda fold: forecast(models[fold], history, tests[fold].cases), range(len(tests))
        )
        kept = models if codec.size(models) <= MOST_KEPT_BYTES else None
        return replace(self._validation(tests, forecasts), models=kept)

    def _validation(self, tests: list[Backtest], forecasts: list[np.ndarray]) -> Validation:
        scores = [self.scoring.of_backtest(*fold) for fold in zip(tests, forecasts, strict=True)]
        return Validation([FoldScores(each, {}) for each in scores], np.concatenate(forecasts))

    def blend(
        self, predictions: dict[str, np.ndarray], baseline: Model, rows: Rows, folds: Folds
    ) -> Validation:
        tests = fold_backtests(history_of(rows), folds)
        whole = Backtest.joined(tests)
        fold_of_case = np.repeat(np.arange(len(tests)), [len(test.truth) for test in tests])

        def weights_without(fold: int) -> dict[str, float]:
            places = (
                np.flatnonzero(fold_of_case != fold)
                if (fold_of_case != fold).any()
                else np.arange(len(fold_of_case))
            )
            places = places[:: 1 + len(places) // 50_000]
            test, outcomes = whole.take(places), {}
            for name, values in predictions.items():
                outcomes[name], metric = self.scoring.weighed(test, values[places], self.scoring.metric)
            weights = blending.choose_weights(outcomes, metric, np.random.default_rng(self.study.seed))
            return _leaning_on_smoothing(weights, outcomes, test.cases) if SMOOTHING in outcomes else weights

        *by_fold, weights = parallel_map(weights_without, range(len(tests) + 1))
        forecasts = [
            np.sum([weight * predictions[name][fold_of_case == fold] for name, weight in mix.items()], axis=0)
            for fold, mix in enumerate(by_fold)
        ]
        return replace(self._validation(tests, forecasts), weights=weights)


def _leaning_on_smoothing(
    weights: dict[str, float], outcomes: dict[str, Outcomes], cases: Cases
) -> dict[str, float]:
    """A short series has few independent back-tests, so a mix that barely beats smoothing there was lucky."""
    truth = outcomes[SMOOTHING].truth
    mixed = sum(weight * outcomes[name].predicted for name, weight in weights.items())
    error, smoothing_error = (np.abs(truth - each).mean() for each in (mixed, outcomes[SMOOTHING].predicted))
    doubt = _PRIOR_HORIZONS * (error / smoothing_error) ** 2 if error < smoothing_error else _PRIOR_HORIZONS
    share = float(doubt / (doubt + len(np.unique(cases.targets)) / cases.steps.max()))
    leaning = {name: (1 - share) * weights.get(name, 0) + share * (name == SMOOTHING) for name in outcomes}
    kept = {name: weight for name, weight in leaning.items() if weight >= _LEAST_WEIGHT}
    return {name: kept[name] / sum(kept.values()) for name in sorted(kept, key=lambda name: -kept[name])}


def fold_backtests(history: History, folds: Folds) -> list[Backtest]:
    """Of the training rows' history. A fold's origins begin at the last tick that its model learned."""
    ticks, season = history.ticks[history.place_of_row], find_season(history)
    starts = [int(ticks[folds.fold_of_row < fold].max()) for fold in range(folds.count)]
    return [
        backtest(history, season, start, end)
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True)
    ]


def describe_naive(season: int) -> str:
    if season == 1:
        return say("The baseline repeats the last value.")
    return say("The baseline repeats the last season, which has {steps}.", steps=counted(season, "step"))


def _describe_cases(count: int) -> str:
    return say(
        "It learned from {count:,} pairs of an origin and a step. It predicts the change from the anchor, "
        "which is the latest value at the same place in the season, in units of the series' usual change.",
        count=count,
    )


def _takes_sequence(candidate: Candidate) -> bool:
    return candidate.algorithm.name == "rnn"
