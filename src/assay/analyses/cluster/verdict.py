"""The verdict on a clustering study's winner, and every row's cluster."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from assay.analyses.cluster import profile, scoring
from assay.analyses.cluster.choice import COUNTS
from assay.analyses.cluster.fitting import ClusterFitting
from assay.analyses.cluster.scoring import STABLE
from assay.analyses.fitted import Model
from assay.analyses.judging import Judging
from assay.analyses.listing import listing
from assay.analyses.records import Evaluation, Evidence, Scores, Standing
from assay.analyses.registry import BASELINE
from assay.blocks import Block, Finding, Heatmap, Line, Lines, Section, Table, Text
from assay.data.rows import Rows
from assay.language import counted, paragraph, say
from assay.models.cluster.external import label_codes
from assay.models.cluster.pairs import summarise_pairs
from assay.models.threads import row_blocks

_BATCH_CELLS, _PROFILE_ROWS, _CSV_ROWS = 2_000_000, 50_000, 200_000
_SEGMENTER = "kmeans"
_MUCH_NOISE, _FEW_ROWS = 0.2, 100

_FEW_BITS = 0.25
"""What it is worth to set one row in twenty-five apart."""
_CUTS = (*COUNTS, "distance_threshold", "eps")
"""The parameters that decide how finely a method cuts."""


class ClusterJudging(Judging[ClusterFitting]):
    def rank(self, standings: list[Standing]) -> list[Standing]:
        """Where nothing beats one cluster it wins, unless the user has asked for a cut or a method."""
        ranked = super().rank(standings)
        if self.scoring.metric not in ("structure", "separation"):
            return ranked
        names = [standing.model for standing in standings if standing.model != BASELINE]
        asked = [*filter(self.is_dictated, names), *(names if self.study.candidates else ())]
        gaining = [standing for standing in ranked if standing.mean(self.scoring.metric) > 0]
        found = [standing.model for standing in gaining if asked or not self._may_be_chance(standing)]
        winner = [*found, *asked, BASELINE][0]
        return sorted(ranked, key=lambda standing: standing.model != winner)

    def _may_be_chance(self, standing: Standing) -> bool:
        """Rows in a thin tail clump by chance. Such clusters are small, and change from fit to fit."""
        return standing.mean(self.scoring.metric) < _FEW_BITS and not standing.mean("stability") >= STABLE

    def is_dictated(self, name: str) -> bool:
        given = {*self.study.models.get(name, {}), *self.study.search.get(name, {})}
        return name != BASELINE and bool(self.study.cluster.n_clusters or given.intersection(_CUTS))

    def method_notes(self, training_rows: int) -> list[str]:
        return [
            say("Each method's number of clusters, or its ε, was chosen once, on the training rows."),
            say("Structure is separation times stability. One cluster scores 0, and arbitrary cuts less."),
            say("Clusters that are both tiny and unstable may be chance, and do not beat one cluster."),
        ]

    def evaluate(self, evidence: Evidence) -> Evaluation:
        return _evaluate(self, evidence)


def _evaluate(judging: ClusterJudging, evidence: Evidence) -> Evaluation:
    trained, holdout = evidence.trained(evidence.winner.algorithm.name), evidence.holdout
    everything = replace(holdout, positions=np.union1d(evidence.training.positions, holdout.positions))
    informed = judging.fitting.fit(evidence.winner, trained.settings, everything)[0]
    scores = judging.scoring.judge(trained.model, informed, evidence.training, holdout)
    scores = {
        name: score
        for name, score in scores.items()
        if name == judging.scoring.metric or not math.isnan(score)
    }
    labels = _assign(evidence.final, everything)
    sections = [Section(say("How the methods compare"), [_comparison(evidence.standings, scores)])]
    columns = {"cluster": labels}
    target = judging.study.target
    reference = everything.column(target) if target and everything.column(target).count() > 1 else None
    verdict: list[Block] = [_summary(evidence, labels, scores)]
    segmenter = next((standing for standing in evidence.standings if standing.model == _SEGMENTER), None)
    if np.ptp(labels):
        portrait = _portrait(evidence.final, everything, labels, evidence.rng)
        sections.insert(0, Section(say("What the clusters are"), portrait))
    elif segmenter is not None:
        model = evidence.trained(_SEGMENTER).model
        if np.ptp(segments := _assign(model, everything)):
            columns["segment"] = segments
            verdict.append(_segment_summary(segmenter, segments, reference))
            portrait = _portrait(model, everything, segments, evidence.rng)
            sections.insert(0, Section(say("The segments of k-means"), portrait))
    verdict += _doubts(judging, evidence, labels)
    if reference is not None:
        agreement = _agreement(reference, columns.get("segment", labels))
        sections.append(Section(say("Against the reference labels"), agreement))
    name = "clusters.csv" if len(labels) <= _CSV_ROWS else "clusters.parquet"
    return Evaluation(scores, verdict, sections, {name: listing(everything, columns)})


def _assign(model: Model, rows: Rows) -> np.ndarray:
    size = max(_BATCH_CELLS // model.estimator.n_features_in_, 1)
    batches = (replace(rows, positions=rows.positions[block]) for block in row_blocks(len(rows), size))
    return np.concatenate([model.estimator.predict(model.prepare(batch)) for batch in batches])


def _summary(evidence: Evidence, labels: np.ndarray, scores: Scores) -> Text:
    algorithm = evidence.winner.algorithm
    if algorithm.name == BASELINE:
        return Text(
            say(
                "No gaps divide the {rows:,} rows, so the model leaves them in one cluster.", rows=len(labels)
            )
        )
    sentences = [
        say(
            "The winner is {name}, which puts the {rows:,} rows in {clusters}.",
            name=algorithm.name,
            rows=len(labels),
            clusters=counted(scoring.cluster_count(labels), "cluster"),
        )
    ]
    if noise := int(np.sum(labels < 0)):
        sentences.append(say("It leaves {rows} as noise, labelled -1.", rows=counted(noise, "row")))
    if "stability" in scores:
        sentences.append(
            say(
                "On {rows:,} held-out rows its stability is {stability:.2f}, where 1 means that fitting"
                " again changes no row's cluster. Its separation is {separation:.2f} bits, where 0 or less"
                " means that no gaps divide the clusters.",
                rows=min(len(evidence.holdout), scoring.JUDGED_ROWS),
                stability=scores["stability"],
                separation=scores["separation"],
            )
        )
    if "adjusted_rand" in scores:
        sentences.append(_matching(scores["adjusted_rand"]))
    return Text(paragraph(*sentences))


def _segment_summary(segmenter: Standing, segments: np.ndarray, reference: pd.Series | None) -> Text:
    """A cut that repeats is worth reporting, but proves no groups: any long cloud is cut alike every time."""
    stability = segmenter.mean("stability")
    cut = say(
        "k-means cuts them into {segments}, with a stability of {stability:.2f}, where 1 means that fitting"
        " again changes no row's segment.",
        segments=counted(scoring.cluster_count(segments), "segment"),
        stability=stability,
    )
    if stability >= scoring.STABLE:
        reading = say(
            "The segments may be groups that overlap, or parts of one long or skewed cloud: both give a"
            " stable cut without a gap."
        )
    else:
        reading = say("Other cuts would do as well.")
    match = (
        "" if reference is None else _matching(scoring.external_scores(reference, segments)["adjusted_rand"])
    )
    where = say("They are profiled below, and are in the column 'segment' of the output file.")
    return Text(paragraph(cut, match, reading, where))


def _matching(index: float) -> str:
    return say("Its adjusted Rand index with the reference labels is {index:.2f}.", index=index)


def _doubts(judging: ClusterJudging, evidence: Evidence, labels: np.ndarray) -> list[Block]:
    winner, settings = evidence.standings[0], judging.study.cluster
    doubts: list[Block] = []
    if scoring.cluster_count(labels) < 2:
        message = say(
            "No separate clusters were found: no method divides the rows along stable gaps. Groups that"
            " overlap are not ruled out."
        )
        remedy = say(
            "To save segments as the model, run with --models kmeans or set cluster.n_clusters. Fewer columns"
            " may show a gap."
        )
        doubts.append(Finding("no_structure", message, remedy))
    elif winner.mean("structure") <= 0:
        message = say("These clusters are not divided by gaps: the cuts between them run through dense rows.")
        remedy = say("Read them as segments: groups that overlap, or parts of one cloud.")
        doubts.append(Finding("no_structure", message, remedy))
    if winner.mean("stability") < scoring.STABLE:
        message = say(
            "The clusters change when rows are left out: their stability over the folds is {stability:.2f}.",
            stability=winner.mean("stability"),
        )
        doubts.append(
            Finding("unstable_clusters", message, say("Do not rely on the cluster of any one row."))
        )
    if (noise := float(np.mean(labels < 0))) > _MUCH_NOISE:
        message = say("{share:.0%} of the rows are noise, and belong to no cluster.", share=noise)
        doubts.append(Finding("much_noise", message, say("Raise models.dbscan.eps to take more of them in.")))
    if scoring.cluster_count(labels) == settings.max_clusters and not judging.is_dictated(winner.model):
        message = say("The winner has as many clusters as were tried, and there may be more.")
        doubts.append(Finding("cluster_limit", message, say("Raise cluster.max_clusters."), "note"))
    if len(labels) < _FEW_ROWS:
        message = say("With {rows:,} rows, only a very wide gap can be told from chance.", rows=len(labels))
        doubts.append(Finding("too_few_rows", message, say("Look at the dendrograms, or collect more rows.")))
    return doubts


def _portrait(model: Model, rows: Rows, labels: np.ndarray, rng: np.random.Generator) -> list[Block]:
    places = rng.permutation(len(rows))[:_PROFILE_ROWS]
    X, sizes, few = rows.take(places).X, profile.largest_clusters(labels), places[: scoring.JUDGED_ROWS]
    prepared = model.preparation.apply(X.iloc[: len(few)])
    overview, *details = profile.describe_clusters(X, labels[places], sizes)
    if len(places) < len(rows):
        details.append(Text(say("The profiles describe {count:,} rows, drawn at random.", count=len(places))))
    picture = profile.projection(X.iloc[: len(few)], prepared, labels[few])
    return [overview, picture, *details, *_tightness(prepared.to_numpy(np.float64), labels[few], sizes.index)]


def _tightness(X: np.ndarray, labels: np.ndarray, shown: pd.Index) -> list[Block]:
    if scoring.cluster_count(labels) < 2:
        return []
    names, codes = np.unique(labels[labels >= 0]), label_codes(labels[labels >= 0])
    pairs = summarise_pairs(np.ascontiguousarray(X[labels >= 0]), codes, 2.0)
    frame = pd.DataFrame(
        {
            say("Mean silhouette"): np.bincount(codes, pairs.silhouettes) / np.bincount(codes),
            say("Mean distance within"): pairs.mean_within,
            say("Diameter"): pairs.diameters,
            say("Nearest row outside"): pairs.nearest_outside,
        },
        pd.Index(names, name=say("Cluster")),
    )
    lines, start = [], 0
    for code in np.flatnonzero(np.isin(names, shown)):
        values = np.sort(pairs.silhouettes[codes == code])[::-1]
        drawn = np.unique(np.linspace(0, len(values) - 1, 40).astype(np.intp))
        lines.append(Line(str(names[code]), start + drawn, values[drawn]))
        start += len(values)
    note = say(
        "Near 1, a row is well inside its cluster. Long or curved clusters score low even when they are real."
    )
    units = say("Euclidean distances between the prepared values of {count:,} rows.", count=len(codes))
    return [
        Lines(
            say("Silhouette of each row"),
            say("Rows, by cluster"),
            say("Silhouette"),
            lines,
            mark_y=0.0,
            note=note,
        ),
        Table(say("Tightness of each cluster"), frame[np.isin(names, shown)], units),
    ]


def _comparison(standings: list[Standing], holdout: Scores) -> Table:
    metrics = list(dict.fromkeys(name for standing in standings for name in standing.folds[0].validation))
    means = {standing.model: [standing.mean(metric) for metric in metrics] for standing in standings}
    frame = pd.DataFrame(means, pd.Index(metrics, name=say("Score")))
    frame.insert(0, say("Hold-out"), pd.Series(holdout))
    note = say(
        "The winner's scores on the hold-out, then each method's means over the folds. Separation is the"
        " information in the clusters, in bits, counted for a method where a gap divides two clusters and"
        " against it where none does; noise earns nothing. It is measured on up to {count:,} rows, held-out"
        " ones first. Stability is the adjusted Rand index, on held-out rows, between a fit that saw them and"
        " one that did not. Structure is their product. Silhouette, Davies-Bouldin and Dunn favour round"
        " clusters.",
        count=scoring.JUDGED_ROWS,
    )
    return Table(say("Scores of each method"), frame, note)


def _agreement(reference: pd.Series, labels: np.ndarray) -> list[Block]:
    note = say(
        "Over all rows with a value of {column!r}, which played no part in finding or choosing the clusters.",
        column=reference.name,
    )
    counts = pd.DataFrame({"class": reference.to_numpy(), "cluster": labels}).value_counts()
    classes = counts.groupby(level="class").sum().nlargest(profile.MOST_CLUSTERS).index.sort_values()
    clusters = profile.largest_clusters(labels).index
    counts = counts[counts.index.isin(classes, level="class") & counts.index.isin(clusters, level="cluster")]
    table = counts.unstack(fill_value=0).reindex(index=classes, columns=clusters, fill_value=0)
    table.index = pd.Index(
        [f"{name:g}" if isinstance(name, float) else str(name) for name in classes], name=reference.name
    )
    table.columns = pd.Index([profile.cluster_name(label) for label in clusters], name=say("Cluster"))
    return [
        Table(say("External indices"), pd.DataFrame([scoring.external_scores(reference, labels)]), note),
        Heatmap(say("Rows by reference label and cluster"), table),
    ]
