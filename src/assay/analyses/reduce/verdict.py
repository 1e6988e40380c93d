"""What a reduction keeps and loses, how it does on rows that it has not seen, and every row's scores."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri

from assay.analyses.fitted import Model
from assay.analyses.judging import Judging
from assay.analyses.listing import listing
from assay.analyses.records import Evaluation, Evidence, Scores
from assay.analyses.reduce.fitting import (
    BATCH_CELLS,
    FOLD_ROWS,
    ReduceFitting,
    reconstruction_scores,
    residuals_of,
    scored_sample,
)
from assay.analyses.reduce.rank import parallel_analysis, rows_for
from assay.analyses.registry import BASELINE
from assay.blocks import Bars, Block, Finding, Line, Lines, Section, Table, Text
from assay.data.rows import Rows
from assay.data.steps.base import unused_name
from assay.language import counted, paragraph, say
from assay.models.threads import row_blocks

_CSV_CELLS = 2_000_000
_MOST_BARS, _MOST_ROWS, _LEAST_DRAWN = 15, 10, 15
_OUTLIER_LEVEL = 0.01
"""The chance that any row of a table with normal errors is named."""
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
        name, every_row = _every_rows_scores(evidence)
        model, tested = evidence.final, evidence.tested
        held_out = scored_sample(tested, evidence.holdout)
        scores = self.scoring.score(tested, held_out) if len(held_out) else {}
        if model.name == BASELINE:
            text = say("No reduction rebuilds unseen rows better than the column means do.")
            return Evaluation(scores, [Text(text)], [], {name: every_row})

        rows = scored_sample(model, evidence.all_rows)
        prepared = model.prepare(rows)
        advice, scree = _parallel_analysis(model, prepared, evidence.rng)
        verdict: list[Block] = [_summary(evidence, prepared, name), advice]
        sections = [Section(say("How many components"), [scree])]
        if lost := _what_is_lost(model, prepared, rows):
            sections.append(Section(say("What is lost"), lost))
        if len(held_out):
            seen, unseen = tested.prepare(scored_sample(model, evidence.training)), tested.prepare(held_out)
            verdict += _check(reconstruction_scores(tested, seen), scores, len(held_out))
            sections[0].blocks.append(self._error_curve(evidence, seen, unseen))
        if (rank := model.estimator.n_components_) > _LITTLE_REDUCTION * prepared.shape[1]:
            message = say(
                "{rank:,} of {columns:,} dimensions are kept, so little is reduced.",
                rank=rank,
                columns=prepared.shape[1],
            )
            remedy = say("To accept more loss, lower reduce.variance or set reduce.components.")
            verdict.append(Finding("little_reduction", message, remedy, "note"))
        return Evaluation(scores, verdict, sections, {name: every_row})

    def _error_curve(self, evidence: Evidence, seen: pd.DataFrame, unseen: pd.DataFrame) -> Lines:
        """It goes on past the winner's rank, to show what more components would add."""
        rank = evidence.tested.estimator.n_components_
        settings = evidence.trained(evidence.tested.name).settings
        settings = settings | {"n_components": max(rank + 5, rank * 3 // 2)}
        further = self.fitting.fit(evidence.winner, settings, evidence.training)[0]
        return Lines(
            say("Reconstruction error by rank"),
            say("Components"),
            say("Mean squared error"),
            [
                _error_by_rank(say("Training"), further, seen),
                _error_by_rank(say("Held out"), further, unseen),
            ],
            mark_x=rank,
            note=say(
                "The mark is at the rank that was kept. The held-out rows played no part in choosing it."
            ),
        )


def project_rows(model: Model, frame: pd.DataFrame) -> pd.DataFrame:
    scores = model.estimator.transform(model.preparation.apply(frame))
    return pd.DataFrame(scores, columns=model.estimator.get_feature_names_out(), copy=False)


def _summary(evidence: Evidence, prepared: pd.DataFrame, file: str) -> Text:
    model = evidence.final
    text = say(
        "The winner is {name} ({title}), which turns {columns} into {components}. These keep {share:.1%} of "
        "the variance.",
        name=model.name,
        title=evidence.winner.algorithm.described(),
        columns=counted(prepared.shape[1], "prepared column"),
        components=counted(model.estimator.n_components_, "component"),
        share=reconstruction_scores(model, prepared)["explained_variance"],
    )
    where = say("Every row's scores are in {file}.", file=file)
    if evidence.training.data.source_rows is not None:
        where = say("The sample's scores are in {file}, and `assay predict` gives every row's.", file=file)
    return Text(paragraph(text, where))


def _parallel_analysis(model: Model, prepared: pd.DataFrame, rng: np.random.Generator) -> tuple[Text, Lines]:
    sample = prepared.iloc[rng.permutation(len(prepared))[: rows_for(prepared.shape[1])]]
    horn = parallel_analysis(sample, model.preparation.sources, rng)
    advice = say("Parallel analysis finds no component above noise: the columns are hardly correlated.")
    if horn.rank:
        advice = say(
            "Parallel analysis finds {components} above noise, with {share:.1%} of the variance. That suits "
            "a search for factors, and reduce.components={rank} keeps just those. The default keeps a share "
            "of the variance (reduce.variance), noise included, which suits compression.",
            components=counted(horn.rank, "component"),
            share=horn.variances[: horn.rank].sum() / horn.variances.sum(),
            rank=horn.rank,
        )
    shown = min(len(horn.variances), max(2 * horn.rank, _LEAST_DRAWN))
    ranks = np.arange(1, shown + 1)
    scree = Lines(
        say("Parallel analysis"),
        say("Component"),
        say("Eigenvalue"),
        [
            Line(say("The table"), ranks, horn.variances[:shown]),
            Line(say("Shuffled columns"), ranks, horn.by_chance[:shown]),
        ],
        mark_x=horn.rank or None,
        note=say(
            "A component counts if its variance beats that of 19 shuffled copies of {rows:,} rows.",
            rows=len(sample),
        ),
    )
    return Text(advice), scree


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
    X = prepared.to_numpy(np.float64)
    residuals = residuals_of(model, prepared)
    lost, totals = residuals**2, pd.Series(X.var(axis=0) * len(X), prepared.columns)
    if lost.sum() <= 1e-20 * totals.sum():
        return []
    worst = (lost.sum(axis=0) / totals.where(totals > 0)).dropna().nlargest(_MOST_BARS)
    bars = Bars(
        say("Columns rebuilt worst"), say("Share of the variance lost"), list(worst.index), worst.to_numpy()
    )
    if not len(outliers := outlying_rows(residuals)):
        return [bars, Text(say("No row is rebuilt worse than chance allows among {rows:,}.", rows=len(X)))]
    places = outliers[:_MOST_ROWS]
    errors = {
        say("Mean squared error"): lost[places].mean(axis=1),
        say("Column furthest off"): prepared.columns[lost[places].argmax(axis=1)],
    }
    note = say(
        "Of {rows:,} rows, {count:,} are rebuilt worse than normal errors would allow. Look for mistakes or "
        "unusual cases among them.",
        rows=len(X),
        count=len(outliers),
    )
    return [bars, Table(say("Rows rebuilt worst"), listing(rows.take(places), errors, say("Row")), note)]


def outlying_rows(residuals: np.ndarray) -> np.ndarray:
    """The worst first. A row's squared error is about a multiple of chi-square, by Box's approximation."""
    rows, columns = residuals.shape
    errors = np.einsum("ij,ij->i", residuals, residuals)
    products = residuals.T @ residuals if rows >= columns else residuals @ residuals.T
    scale = np.sum((products / rows) ** 2) / errors.mean()
    limit = scale * chdtri(errors.mean() / scale, _OUTLIER_LEVEL / rows)
    return np.argsort(-errors, kind="stable")[: np.count_nonzero(errors > limit)]


def _check(seen: Scores, unseen: Scores, held_out: int) -> list[Block]:
    if np.isnan(unseen["explained_variance"]):  # The held-out rows do not vary.
        return []
    text = say(
        "Fitted without {rows}, it keeps {share:.1%} of their variance, with a reconstruction error of "
        "{error:.4g}.",
        rows=counted(held_out, "held-out row"),
        share=unseen["explained_variance"],
        error=unseen["reconstruction_error"],
    )
    if seen["explained_variance"] - unseen["explained_variance"] <= _OVERFIT_GAP:
        return [Text(text)]
    message = say(
        "The components keep {seen:.1%} of the variance of the training rows, but {unseen:.1%} for others.",
        seen=seen["explained_variance"],
        unseen=unseen["explained_variance"],
    )
    return [Text(text), Finding("overfit", message, say("Read only the first few, or collect more rows."))]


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
