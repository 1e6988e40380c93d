"""The verdict on a forecast: its errors and ranges at each step, and the forecast itself."""

import math

import numpy as np
import pandas as pd

from assay.analyses import tuning
from assay.analyses.forecast.backtests import Backtest, backtest, learn_step_ranges
from assay.analyses.forecast.fitting import ForecastFitting, describe_naive, fold_backtests
from assay.analyses.forecast.forecasters import forecast
from assay.analyses.forecast.history import History, Timeline, history_of
from assay.analyses.forecast.past import Past
from assay.analyses.forecast.patterns import find_season
from assay.analyses.metrics import shown
from assay.analyses.records import Evaluation, Evidence, Scores, Standing
from assay.analyses.registry import BASELINE, BLEND, title_of
from assay.analyses.regress.verdict import RegressJudging
from assay.analyses.supervised import comparison
from assay.blocks import Block, Finding, Line, Lines, Section, Table, Text
from assay.language import counted, listed, paragraph, say

_CLEAR_LEAD, _LEAST_GAIN = 0.75, 0.02
_SERIES_SHOWN = 3
_HORIZONS_SHOWN, _LEAST_TICKS_SHOWN, _MOST_TICKS_SHOWN = 8, 120, 2_000


class ForecastJudging(RegressJudging):
    fitting: ForecastFitting
    companion_metrics = ("mase", "rmse", "mae")

    def rank(self, standings: list[Standing]) -> list[Standing]:
        """Back-tests overlap, so the best single model was mostly the luckiest. It must lead by much."""
        ranked, metric = super().rank(standings), self.scoring.metric
        blend = next((standing for standing in ranked if standing.model == BLEND), None)
        if (
            blend is None
            or ranked[0].mean(metric) < _CLEAR_LEAD * blend.mean(metric)
            or self.scoring.higher_is_better
        ):
            return ranked
        return [blend, *(standing for standing in ranked if standing is not blend)]

    def method_notes(self, training_rows: int) -> list[str]:
        return [
            say(
                "Each fold forecasts every step from origins that roll through its times. MASE divides each "
                "error by the series' mean change over a season, up to the origin."
            ),
            say("A single model wins over the blend only if its error is a quarter lower."),
            *tuning.notes(self.study, nested=False),
        ]

    def evaluate(self, evidence: Evidence) -> Evaluation:
        name, table, training = evidence.tested.name, evidence.training.data, history_of(evidence.training)
        timeline, season, level = training.timeline, find_season(training), self.study.interval
        history = timeline.history(table.frame)
        # Places differ between the two histories, since the hold-out lengthens each series.
        in_folds = Backtest.joined(fold_backtests(training, evidence.folds))
        in_folds = in_folds._replace(cases=history.same_cases(training, in_folds.cases))
        fold_forecasts = np.asarray(evidence.validation(name).predictions)
        ranges = learn_step_ranges(history, season, in_folds.cases, in_folds.truth - fold_forecasts, level)
        if len(evidence.holdout):
            test = backtest(history, season, int(training.ticks[training.observed].max()))
            forecasts = forecast(evidence.tested, history, test.cases)
            naive = forecast(evidence.trained(BASELINE).model, history, test.cases)
        else:
            test, forecasts, naive = (
                in_folds,
                fold_forecasts,
                np.asarray(evidence.validation(BASELINE).predictions),
            )
        lower, upper = ranges.around(forecasts, history, test.cases)
        covered = (lower <= test.truth) & (test.truth <= upper)
        scores: Scores = {}
        details: list[Block] = self._by_step(name, test, forecasts, naive, covered)
        if len(evidence.holdout):
            scores, verdict, score_table = self._on_later_rows(evidence, test, forecasts, naive, season)
            sentence = say(
                "Its {level:.0%} ranges held the true value in {covered:.0%} of those forecasts.",
                level=level,
                covered=covered.mean(),
            )
            verdict.insert(1, Text(sentence))
            details.append(score_table)
            both = Backtest.joined([in_folds, test])
            errors = both.truth - np.concatenate([fold_forecasts, forecasts])
            ranges = learn_step_ranges(history, season, both.cases, errors, level)
        else:
            verdict = [self._from_the_folds(evidence)]
        verdict += [*self._other_columns(timeline), *comparison.alternatives(self.scoring, evidence)]
        names = [*timeline.keys, timeline.target, *timeline.other_columns]
        past = Past(timeline, table.frame[names], self.study.layout.known, ranges)
        future = past.next_rows()
        future = pd.concat([future, past.predict(evidence.final, future)], axis=1)
        sections = [
            Section(say("The forecast"), self._figures(evidence, history, future)),
            Section(
                say("The winner on the hold-out") if scores else say("The winner in cross-validation"),
                details,
            ),
        ]
        return Evaluation(scores, verdict, sections, {"forecast.csv": future}, additions={"past": past})

    def _on_later_rows(
        self, evidence: Evidence, test: Backtest, forecasts: np.ndarray, naive: np.ndarray, season: int
    ) -> tuple[Scores, list[Block], Table]:
        scoring, metric, name = self.fitting.scoring, self.scoring.metric, evidence.tested.name
        scores = scoring.of_backtest(test, forecasts, list(scoring.metrics))
        scores = {each: score for each, score in scores.items() if each == metric or not math.isnan(score)}
        baseline = scoring.of_backtest(test, naive, list(scores))
        summary = paragraph(
            say("The winner is {name} ({title}).", name=name, title=title_of("regress", name)),
            say(
                "Forecasting up to {steps} ahead from {origins} in the latest {rows}, which played no part "
                "in training or in choosing it, its {metric} is {score}.",
                steps=counted(int(test.cases.steps.max(initial=0)), "step"),
                origins=counted(len(np.unique(test.cases.origins)), "origin"),
                rows=counted(len(evidence.holdout), "row"),
                metric=metric,
                score=shown(scores[metric]),
            ),
            describe_naive(evidence.trained(BASELINE).model.estimator.pattern.season),
            say("It scores {baseline}.", baseline=shown(baseline[metric])) if name != BASELINE else "",
        )
        verdict: list[Block] = [Text(summary)]
        in_folds = {standing.model: standing.mean(metric) for standing in evidence.standings}
        pairs = [(scores[metric], baseline[metric]), (in_folds[name], in_folds[BASELINE])]
        gains = [scoring.merit(own) - scoring.merit(other) - _LEAST_GAIN * abs(other) for own, other in pairs]
        if len(evidence.standings) > 1 and not all(gain > 0 for gain in gains):
            verdict.append(self._no_gain())
        frame = pd.DataFrame({name: scores, BASELINE: baseline}).rename_axis(say("Metric"))
        return scores, verdict, Table(say("Hold-out scores"), frame)

    def _by_step(
        self, name: str, test: Backtest, forecasts: np.ndarray, naive: np.ndarray, covered: np.ndarray
    ) -> list[Block]:
        scoring, metric, lines = self.fitting.scoring, self.scoring.metric, {}
        for step in np.unique(test.cases.steps).tolist():
            own = np.flatnonzero(test.cases.steps == step)
            lines[step] = {
                say("Forecasts"): len(own),
                **scoring.of_backtest(test.take(own), forecasts[own]),
                say("Baseline's {metric}", metric=metric): scoring.of_backtest(test.take(own), naive[own])[
                    metric
                ],
                say("Share covered"): covered[own].mean(),
            }
        frame = pd.DataFrame.from_dict(lines, "index").rename_axis(say("Step"))
        table = Table(say("Error and coverage at each step"), frame)
        if len(frame) < 2:
            return [table]
        steps = frame.index.to_numpy(np.float64)
        curves = {BASELINE: frame.iloc[:, -2], name: frame[metric]}
        figure = Lines(
            say("Error at each step"),
            say("Step"),
            metric,
            [Line(label, steps, values.to_numpy()) for label, values in reversed(curves.items())],
        )
        return [
            figure,
            Section(table.title, [Table("", frame)], collapsed=True) if len(frame) > 14 else table,
        ]

    def _other_columns(self, timeline: Timeline) -> list[Block]:
        known, blocks = self.study.layout.known, list[Block]()
        columns = timeline.other_columns
        if used := [name for name in columns if name in (known or ())]:
            blocks.append(Text(say("Taken as known in advance: {columns}.", columns=listed(used, 12))))
        if lagged := [name for name in columns if name not in (known or ())]:
            message = say(
                "Taken as known only afterwards, so that only their past is used: {columns}.",
                columns=listed(lagged, 12),
            )
            remedy = say("Name those that are known in advance, such as holidays, in layout.known.")
            blocks.append(Finding("lagged_columns", message, remedy, "note"))
        return blocks

    def _figures(self, evidence: Evidence, history: History, future: pd.DataFrame) -> list[Block]:
        """The longest series. The back-tests that are drawn follow one another without overlap."""
        timeline, figures = history.timeline, list[Block]()
        horizon, clock = timeline.horizon, timeline.clock
        held_out = history.place_of_row[evidence.holdout.positions]
        shown_ticks = int(np.clip(_HORIZONS_SHOWN * horizon, _LEAST_TICKS_SHOWN, _MOST_TICKS_SHOWN))
        spans = list(history.spans.items())
        for number in np.argsort([span.start - span.stop for _, span in spans], kind="stable")[
            :_SERIES_SHOWN
        ]:
            name, span = spans[number]
            places = np.arange(span.start, span.stop - horizon)[-shown_ticks:]
            seen, ahead = (
                places[history.observed[places]],
                future.iloc[number * horizon : (number + 1) * horizon],
            )
            lines = [Line(say("History"), clock.times(history.ticks[seen]), history.values[seen])]
            if len(later := np.intersect1d(places, held_out)) and later[0] > span.start:
                cases = history.answered(history.cases(np.arange(later[0] - 1, later[-1], horizon)))
                forecasts = forecast(evidence.tested, history, cases)
                lines.append(Line(say("Back-tests"), clock.times(history.ticks[cases.targets]), forecasts))
            times, (middle, low, high) = ahead.iloc[:, -5].to_numpy(), ahead.iloc[:, -3:].to_numpy().T
            lines.append(Line(say("Forecast"), times, middle, low=low, high=high))
            title = say("Forecast of {name}", name=name or timeline.target)
            note = say(
                "The band is the {level:.0%} range. A new back-test starts every {steps}. forecast.csv has "
                "the values.",
                level=self.study.interval,
                steps=counted(horizon, "step"),
            )
            figures.append(Lines(title, timeline.time, timeline.target, lines, note=note))
        return figures
