"""Score a model on labels that arrived later, against what its report promised."""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from assay import telemetry
from assay.analyses import analysis_for
from assay.analyses.metrics import Outcomes, interval, shown
from assay.analyses.regress.fitting import RegressScoring
from assay.analyses.supervised.scoring import SupervisedScoring
from assay.blocks import Finding
from assay.data.reading import Dataset
from assay.data.reading.new_rows import joined_batches, read_as
from assay.data.reading.sources import recordable
from assay.data.rows import Rows
from assay.errors import InputError, TrackingError
from assay.language import counted, listed, paragraph, say, speaking
from assay.predictor import Predictor, load_predictor
from assay.study import Study
from assay.tasks.promote import contender_of, study_of
from assay.workspace.home import Workspace
from assay.workspace.runs import Run, find_run, finite_or_none

_SEEN_SHARE = 0.05


@dataclass(frozen=True)
class Assessment:
    """What `assay.evaluate` returns, and `assay evaluate --json` prints."""

    run: str
    version: str | None
    rows: int
    """Those that have both a label and a prediction."""
    metric: str
    scores: dict[str, float | None]
    interval: list[float] | None
    """95%, of the study's metric."""
    promised: dict[str, float | None]
    """The report's scores: the hold-out's, or without one the study's metric in cross-validation."""
    verdict: str
    findings: list[dict[str, str]]
    mlflow_run_id: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def assess(
    workspace: Workspace, model: str, source: str | Path | pd.DataFrame, **settings: Any
) -> Assessment:
    predictor = load_predictor(workspace, model)
    run = find_run(workspace, str(predictor.run))
    study = study_of(run, predictor.saved)
    scoring = analysis_for(study).scoring
    if not isinstance(scoring, SupervisedScoring):
        raise InputError(
            f"Run {run.result.run} is of the kind {study.kind}, and `evaluate` scores a classification or a "
            "regression against its labels. Run the study on the new table, and `assay compare` the two runs."
        )
    with speaking(study.language):
        predictions, data = _predicted(predictor, study, source, settings)
        assessment = _judged(workspace, run, predictor, scoring, predictions, data)
        return _logged(workspace, run, assessment, source)


def _predicted(
    predictor: Predictor, study: Study, source: str | Path | pd.DataFrame, settings: dict[str, Any]
) -> tuple[pd.DataFrame, Dataset]:
    """The predictions, and the rows with their labels, which are read as training's were."""
    pairs = list(predictor.scored_batches(source, (), False, settings))
    data, target = joined_batches(batch for _, batch in pairs), str(study.target)
    if target not in data.given:
        raise InputError(
            f"The table lacks the target {target!r}, so there is nothing to score against. Add the labels, "
            "or use `assay predict`."
        )
    names = [name for name in study.key_columns if name in data.given and name not in data.frame]
    cells = {name: data.given[name] for name in names}
    written = pd.DataFrame(
        {name: each.to_pandas() if hasattr(each, "to_pandas") else each for name, each in cells.items()}
    )
    frame, columns = data.frame, data.columns
    if names:
        keys = joined_batches(
            read_as(written, [each for each in predictor.saved.columns if each.name in names])
        )
        frame, columns = pd.concat([frame, keys.frame], axis=1), [*columns, *keys.columns]
    return pd.concat([answers for answers, _ in pairs], ignore_index=True), Dataset(frame, columns, [])


def _judged(
    workspace: Workspace,
    run: Run,
    predictor: Predictor,
    scoring: SupervisedScoring,
    predictions: pd.DataFrame,
    data: Dataset,
) -> Assessment:
    study, metric, target = scoring.study, scoring.metric, str(scoring.study.target)
    labelled = data.frame[target].notna()
    usable = np.flatnonzero(labelled & predictions["prediction"].notna())
    if not len(usable):
        reason = f" {predictor.findings[0].message}" if labelled.any() and predictor.findings else ""
        raise InputError(
            f"No row has both a readable {target!r} and a prediction.{reason} Correct the table."
        )
    rows, predictions = Rows(data, _split_by_given_columns(study, data), usable), predictions.iloc[usable]
    outcomes = _outcomes(scoring, predictor.saved.model, predictions, rows)
    is_forecast = study.layout.horizon is not None  # Its own metric, and its promise, rest on back-tests.
    names = list(RegressScoring.metrics if is_forecast else dict.fromkeys([metric, *scoring.metrics]))
    metric = metric if metric in names else names[0]
    scores = scoring.scores(outcomes, names)
    if "lower" in predictions:
        scores["coverage"] = float(
            np.mean((predictions["lower"] <= rows.labels) & (rows.labels <= predictions["upper"]))
        )
    ends = interval(metric, outcomes, rows, np.random.default_rng(study.seed), scoring.function(metric))

    own_line = next(line for line in run.result.leaderboard if line["model"] == run.result.winner)
    promised = {} if is_forecast else run.result.holdout or {run.result.metric: own_line["cv_mean"]}
    verdict, findings = _against_the_promise(
        run, scoring, metric, scores[metric], ends, promised.get(metric), rows
    )
    if is_forecast:
        note = say("Each row was forecast one step ahead. The report's scores cover the whole horizon.")
        verdict = paragraph(verdict, note)
    findings += _unknown_classes(scoring, predictor.saved.model, rows)
    findings += _seen_rows(workspace, run, rows)
    if unlabelled := int((~labelled).sum()):
        message = say(
            "Left out for having no {column!r}: {rows}.", column=target, rows=counted(unlabelled, "row")
        )
        findings.append(Finding("missing_target", message, say("Evaluate again when it is known."), "note"))
    return Assessment(
        run.result.run,
        predictor.version,
        len(rows),
        metric,
        {name: finite_or_none(score) for name, score in scores.items()},
        list(ends) if np.isfinite(ends).all() else None,
        promised,
        verdict,
        [asdict(finding) for finding in [*findings, *predictor.findings]],
    )


def _split_by_given_columns(study: Study, data: Dataset) -> Study:
    """The interval allows for groups and times only where the table has them."""
    names = {"group": study.split.group, "time": study.split.time}
    absent = [key for key, name in names.items() if name not in data.frame or data.frame[name].hasnans]
    return study.model_copy(update={"split": study.split.model_copy(update=dict.fromkeys(absent))})


def _outcomes(scoring: SupervisedScoring, model: Any, predictions: pd.DataFrame, rows: Rows) -> Outcomes:
    if not scoring.has_classes:
        return scoring.outcomes(model, predictions["prediction"].to_numpy(np.float64), rows.labels)
    probabilities = predictions[[f"probability_{label}" for label in model.classes.tolist()]]
    return scoring.outcomes(model, probabilities.to_numpy(np.float64), _classes(model, rows))


def _classes(model: Any, rows: Rows) -> np.ndarray:
    """Numbers that name classes are text in a model that had a fraction among them."""
    labels = rows.column(str(rows.study.target)).to_numpy()
    is_text = labels.dtype.kind in "fiu" and isinstance(model.classes.tolist()[0], str)
    return labels.astype(np.float64).astype(str) if is_text else labels


def _against_the_promise(
    run: Run,
    scoring: SupervisedScoring,
    metric: str,
    score: float,
    ends: tuple[float, float],
    promised: float | None,
    rows: Rows,
) -> tuple[str, list[Finding]]:
    words = {"rows": counted(len(rows), "row"), "metric": metric, "score": shown(score)}
    if math.isnan(ends[0]):
        first = say("On {rows}, its {metric} is {score}. No interval can be given.", **words)
    else:
        low, high = map(shown, ends)
        first = say(
            "On {rows}, its {metric} is {score} (95% interval {low} to {high}).", low=low, high=high, **words
        )
    if promised is None:
        return first, []
    verdict = paragraph(first, say("Its report promised {score}.", score=shown(promised)))
    # The promise is uncertain too, as a score on that many rows is.
    promised_rows = max(run.result.rows * (scoring.study.split.holdout or 1), 1)
    reach = (max(map(scoring.merit, ends)) - scoring.merit(score)) * math.sqrt(1 + len(rows) / promised_rows)
    if math.isnan(ends[0]) or not scoring.merit(promised) - scoring.merit(score) > reach:
        return verdict, []
    message = say(
        "The model does worse than its report promised, by more than chance explains: its {metric} is "
        "{score}, against {promised}.",
        metric=metric,
        score=shown(score),
        promised=shown(promised),
    )
    remedy = say("Look for a change in the data, and run the study again with the newer rows.")
    return verdict, [Finding("worse_than_promised", message, remedy)]


def _unknown_classes(scoring: SupervisedScoring, model: Any, rows: Rows) -> list[Finding]:
    if not scoring.has_classes:
        return []
    labels = pd.Series(_classes(model, rows))
    if not len(unknown := labels[~labels.isin(model.classes.tolist())]):
        return []
    message = say(
        "The model never saw the classes {classes}, so it is wrong in their {rows}.",
        classes=listed(unknown.unique()),
        rows=counted(len(unknown), "row"),
    )
    return [Finding("new_classes", message, say("Spell the labels as training did, or run the study again."))]


def _seen_rows(workspace: Workspace, run: Run, rows: Rows) -> list[Finding]:
    learned = contender_of(workspace, run).learned
    if learned is None or (copies := learned.count_copies(rows)) < max(_SEEN_SHARE * len(rows), 1):
        return []
    message = say(
        "The model's own table had {rows} of these, so the scores are too good.", rows=counted(copies, "row")
    )
    return [Finding("rows_seen_in_training", message, say("Evaluate on rows that came later."))]


def _logged(workspace: Workspace, run: Run, assessment: Assessment, source: object) -> Assessment:
    telemetry.switch_off()
    from assay.workspace.evaluations import log_evaluation

    parameters = {
        "source": "DataFrame" if isinstance(source, pd.DataFrame) else recordable(str(source)),
        "rows": assessment.rows,
        "version": assessment.version,
        "findings": ", ".join(dict.fromkeys(finding["code"] for finding in assessment.findings)),
    }
    try:
        return replace(
            assessment, mlflow_run_id=log_evaluation(workspace, run.result, assessment.scores, parameters)
        )
    except TrackingError as error:
        finding = Finding("tracking_failed", str(error), say("Evaluate again when MLflow is back."))
        return replace(assessment, findings=[*assessment.findings, asdict(finding)])
