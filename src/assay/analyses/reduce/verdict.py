"""How well a reduction rebuilds rows that it has not seen, and every row's scores."""

from typing import Any

import numpy as np
import pandas as pd

from assay.analyses.fitted import Model
from assay.analyses.judging import Judging
from assay.analyses.listing import listing
from assay.analyses.records import Evaluation, Evidence, Scores
from assay.analyses.reduce.fitting import (
    BATCH_CELLS,
    FOLD_ROWS,
    ReduceFitting,
    reconstruction_scores,
    scored_sample,
    squared_errors,
)
from assay.analyses.registry import BASELINE
from assay.blocks import Bars, Block, Finding, Line, Lines, Section, Table, Text
from assay.data.rows import Rows
from assay.data.steps.base import unused_name
from assay.language import counted, say
from assay.models.threads import row_blocks

_CSV_CELLS = 2_000_000
_MOST_BARS, _MOST_ROWS = 15, 10
_LITTLE_REDUCTION = 0.8
_OVERFIT_GAP = 0.1


class ReduceJudging(Judging[ReduceFitting]):
    def method_notes(self, training_rows: int) -> list[str]:
        note = say(
            "The reconstruction error is the mean squared difference between the prepared columns of unseen "
            "rows and the same rows rebuilt from their scores. PCA minimises it. LDA aims to separate "
            "classes instead, so give --models lda to save that projection."
        )
        sampled = say("Each fold learns from at most {rows:,} of its rows.", rows=FOLD_ROWS)
        return [note, sampled] if training_rows > FOLD_ROWS else [note]

    def evaluate(self, evidence: Evidence) -> Evaluation:
        trained = evidence.trained(evidence.winner.algorithm.name)
        further, rank = trained.model, trained.model.estimator.n_components_
        if further.name != BASELINE:
            settings = trained.settings | {"n_components": max(rank + 5, rank * 3 // 2)}
            further = self.fitting.fit(evidence.winner, settings, evidence.training)[0]
        return _judge(evidence, further)


def project_rows(model: Model, frame: pd.DataFrame) -> pd.DataFrame:
    scores = model.estimator.transform(model.preparation.apply(frame))
    return pd.DataFrame(scores, columns=model.estimator.get_feature_names_out(), copy=False)


def _judge(evidence: Evidence, further: Model) -> Evaluation:
    """`further` is the winner with more components, to show what they would add."""
    model = evidence.trained(evidence.winner.algorithm.name).model
    held, learned = scored_sample(model, evidence.holdout), scored_sample(model, evidence.training)
    unseen, seen = model.prepare(held), model.prepare(learned)
    scores, baseline = reconstruction_scores(model, unseen), evidence.trained(BASELINE).model
    name, every_row = _every_rows_scores(evidence)
    if model.name == BASELINE:
        text = say("No reduction rebuilds unseen rows better than the column means do.")
        return Evaluation(scores, [Text(text)], [], {name: every_row})

    rank = model.estimator.n_components_
    text = say(
        "The winner is {name} ({title}), which turns {columns} into {components}. On {rows:,} held-out rows "
        "these keep {share:.1%} of the variance: the reconstruction error is {error:.4g}, against "
        "{baseline:.4g} for the column means alone. Every row's scores are in {file}.",
        name=model.name,
        title=evidence.winner.algorithm.described(),
        columns=counted(unseen.shape[1], "prepared column"),
        components=counted(rank, "component"),
        rows=len(held),
        share=scores["explained_variance"],
        error=scores["reconstruction_error"],
        baseline=reconstruction_scores(baseline, baseline.prepare(held))["reconstruction_error"],
        file=name,
    )
    curve = Lines(
        say("Reconstruction error by rank"),
        say("Components"),
        say("Mean squared error"),
        [_error_by_rank(say("Training"), further, seen), _error_by_rank(say("Held out"), further, unseen)],
        mark_x=rank,
        note=say("The mark is at the rank that was kept. The held-out rows played no part in choosing it."),
    )
    doubts = _doubts(rank, unseen.shape[1], reconstruction_scores(model, seen), scores)
    section = Section(say("The winner on the hold-out"), [curve, *_what_is_lost(model, unseen, held)])
    return Evaluation(scores, [Text(text), *doubts], [section], {name: every_row})


def _error_by_rank(name: str, model: Model, prepared: pd.DataFrame) -> Line:
    """‖X - SP‖² for the first k scores S and patterns P, expanded so that all k cost one product."""
    projection = model.estimator
    centred = prepared.to_numpy(np.float64) - projection.origin_ - projection.centre_
    scores, pattern = projection.transform(prepared), projection.pattern_
    shared = (scores.T @ centred * pattern).sum(axis=1).cumsum()
    rebuilt = ((scores.T @ scores) * (pattern @ pattern.T)).cumsum(axis=0).cumsum(axis=1).diagonal()
    errors = np.vdot(centred, centred) + np.append(0, rebuilt - 2 * shared)
    return Line(name, np.arange(len(errors)), errors.clip(0) / centred.size)


def _what_is_lost(model: Model, prepared: pd.DataFrame, rows: Rows) -> list[Block]:
    squares, lost = squared_errors(model, prepared)
    if lost.sum() < 1e-20 * squares.sum():
        return []
    totals = pd.Series(squares.sum(axis=0), prepared.columns)
    worst = (lost.sum(axis=0) / totals.where(totals > 0)).dropna().nlargest(_MOST_BARS)
    places = np.argsort(-lost.sum(axis=1), kind="stable")[:_MOST_ROWS]
    errors = {
        say("Mean squared error"): lost[places].mean(axis=1),
        say("Column furthest off"): prepared.columns[lost[places].argmax(axis=1)],
    }
    table = listing(rows.take(places), errors, say("Row"))
    note = say("These rows break the pattern of the others. Look for mistakes or unusual cases among them.")
    return [
        Bars(
            say("Columns rebuilt worst"),
            say("Share of the variance lost"),
            list(worst.index),
            worst.to_numpy(),
        ),
        Table(say("Held-out rows rebuilt worst"), table, note),
    ]


def _doubts(rank: int, columns: int, seen: Scores, unseen: Scores) -> list[Block]:
    doubts: list[Block] = []
    if rank > _LITTLE_REDUCTION * columns:
        message = say(
            "{rank:,} of {columns:,} dimensions are kept, so little is reduced.", rank=rank, columns=columns
        )
        remedy = say("To accept more loss, lower reduce.variance or set reduce.components.")
        doubts.append(Finding("little_reduction", message, remedy, "note"))
    if seen["explained_variance"] - unseen["explained_variance"] > _OVERFIT_GAP:
        message = say(
            "The components keep {seen:.1%} of the variance of the training rows, but {unseen:.1%} for "
            "others.",
            seen=seen["explained_variance"],
            unseen=unseen["explained_variance"],
        )
        doubts.append(Finding("overfit", message, say("Read only the first few, or collect more rows.")))
    return doubts


def _every_rows_scores(evidence: Evidence) -> tuple[str, pd.DataFrame]:
    """The file's name, and the saved model's scores beside each row's identity and label."""
    rows, model = Rows.all(evidence.training.data, evidence.training.study), evidence.final
    names, target = model.estimator.get_feature_names_out(), rows.study.target
    scores = np.empty((len(rows), len(names)), order="F")
    for block in row_blocks(len(rows), max(1, BATCH_CELLS // model.estimator.n_features_in_)):
        scores[block] = project_rows(model, rows.take(np.arange(block.start, block.stop)).X)
    results: dict[str, Any] = {target: rows.column(target).array} if target else {}
    used = set(results)
    results |= {unused_name(name, used): column for name, column in zip(names, scores.T, strict=True)}
    return "scores.csv" if scores.size <= _CSV_CELLS else "scores.parquet", listing(rows, results)
