"""The verdict on a clustering study's winner, and every row's cluster."""

import math

import numpy as np
import pandas as pd

from assay.analyses.cluster import profile, scoring
from assay.analyses.cluster.fitting import ClusterFitting
from assay.analyses.cluster.scoring import JUDGED_ROWS, Points
from assay.analyses.fitted import Model
from assay.analyses.judging import Judging
from assay.analyses.listing import listing
from assay.analyses.records import Evaluation, Evidence, Scores, Standing
from assay.analyses.registry import BASELINE
from assay.blocks import Block, Finding, Heatmap, KeyFigure, KeyFigures, Line, Lines, Section, Table, Text
from assay.data.rows import Rows
from assay.language import counted, metric_title, paragraph, say
from assay.models.threads import row_blocks

_BATCH_CELLS, _PROFILE_ROWS, _CSV_ROWS = 2_000_000, 50_000, 200_000
_INDEX_ROWS, _INDEX_CELLS = 20_000, 4_000_000
_MUCH_NOISE, _FEW_ROWS, _DRAWN_MATRIX_ROWS = 0.2, 100, 40
_STABLE = 0.75
"""The least stability at which a partition counts as repeatable."""
_FEW_BITS = 0.25
"""What it is worth to set one row in twenty-five apart."""


class ClusterJudging(Judging[ClusterFitting]):
    companion_metrics = ("silhouette", "davies_bouldin", "stability", "clusters")

    def rank(self, standings: list[Standing]) -> list[Standing]:
        """One cluster is of no use, and scores no more than any cut. So it loses ties too."""
        return sorted(super().rank(standings), key=lambda standing: standing.model == BASELINE)

    def method_notes(self, training_rows: int) -> list[str]:
        return [
            say("Each method's number of clusters, or its ε, was chosen once, on the training rows."),
            say(
                "Structure adds the silhouette to the bits that gaps divide, and multiplies them by the "
                "stability. One cluster scores 0."
            ),
        ]

    def evaluate(self, evidence: Evidence) -> Evaluation:
        rows, model = evidence.all_rows, evidence.final
        labels, order = _assign(model, rows), evidence.rng.permutation(len(rows))
        measured = order[: np.clip(_INDEX_CELLS // model.estimator.n_features_in_, JUDGED_ROWS, _INDEX_ROWS)]
        sample = rows.take(measured)
        points = Points.of(sample, model.prepare(sample), model.preparation.sources)
        first_points = points.take(np.arange(min(len(sample), JUDGED_ROWS)))
        external = scoring.external_scores(rows, labels)
        indices = points.internal_scores(labels[measured]) | scoring.clusters_and_noise(labels) | external
        separation = first_points.density.separation(labels[order[:JUDGED_ROWS]])
        separation = _confirmed(separation, evidence.standings[0])

        verdict = [self._summary(evidence, labels, separation), _key_figures(evidence, indices, len(sample))]
        verdict += self._doubts(evidence.standings[0], labels, separation)
        sections = []
        if np.ptp(labels):
            portrait = _portrait(rows, labels, order, first_points)
            portrait += _tightness(points, labels[measured])
            sections.append(Section(say("What the clusters are"), portrait))
        if evidence.folds.count:
            sections.append(Section(say("How the methods compare"), [_comparison(evidence.standings)]))
        if external:
            agreement = _agreement(rows.column(str(self.study.target)), labels, external)
            sections.append(Section(say("Against the reference labels"), agreement))
        name = "clusters.csv" if len(labels) <= _CSV_ROWS else "clusters.parquet"
        files: dict[str, pd.DataFrame | str] = {name: listing(rows, {"cluster": labels})}
        return Evaluation(self._holdout_scores(evidence, indices), verdict, sections, files)

    def _holdout_scores(self, evidence: Evidence, indices: Scores) -> Scores:
        """The hold-out checks the structure. The usual indices describe the partition that is saved."""
        if not len(evidence.holdout):
            return {}
        informed = evidence.final
        if not evidence.refits:
            settings = evidence.trained(informed.name).settings
            informed = self.fitting.fit(evidence.winner, settings, evidence.all_rows)[0]
        scores = self.scoring.judge(evidence.tested, informed, evidence.training, evidence.holdout) | indices
        return {name: score for name, score in scores.items() if not math.isnan(score)}

    def _summary(self, evidence: Evidence, labels: np.ndarray, separation: float) -> Block:
        variables, count = self.study.cluster.variables, scoring.cluster_count(labels)
        sentences = [
            say(
                "The winner is {name}, which puts {things} in {clusters}.",
                name=evidence.final.name,
                things=counted(len(labels), "column") if variables else counted(len(labels), "row"),
                clusters=counted(count, "cluster"),
            )
        ]
        if noise := int(np.sum(labels < 0)):
            sentences.append(say("It leaves {rows} as noise, labelled -1.", rows=counted(noise, "row")))
        if separation > scoring.entropy(np.bincount(labels + 1)) / 2:
            sentences.append(say("Gaps divide the clusters."))
        elif separation > 0:
            sentences.append(say("Gaps divide some of the clusters, and others touch."))
        elif count > 1:
            sentences.append(say("No gap was found between them, so read them as segments."))
        return Text(paragraph(*sentences))

    def _doubts(self, winner: Standing, labels: np.ndarray, separation: float) -> list[Block]:
        count, stability = scoring.cluster_count(labels), winner.mean("stability")
        doubts: list[Block] = []
        if count < 2:
            message = say("The winner found fewer than two clusters.")
            doubts.append(Finding("no_structure", message, say("Set cluster.n_clusters, or try kmeans.")))
        elif separation <= 0:
            message = say(
                "These clusters are not divided by gaps: the cuts between them run through dense rows."
            )
            remedy = say("Read them as segments: groups that overlap, or parts of one cloud.")
            doubts.append(Finding("no_structure", message, remedy, "note"))
        if stability < _STABLE:
            message = say(
                "The clusters change when rows are left out: their stability over the folds is "
                "{stability:.2f}.",
                stability=stability,
            )
            doubts.append(
                Finding("unstable_clusters", message, say("Do not rely on the cluster of any one row."))
            )
        if (noise := float(np.mean(labels < 0))) > _MUCH_NOISE:
            message = say("{share:.0%} of the rows are noise, and belong to no cluster.", share=noise)
            doubts.append(
                Finding("much_noise", message, say("Raise models.dbscan.eps to take more of them in."))
            )
        if count == self.study.cluster.max_clusters and not self.fitting.is_dictated(winner.model):
            message = say("The winner has as many clusters as were tried, and there may be more.")
            doubts.append(Finding("cluster_limit", message, say("Raise cluster.max_clusters."), "note"))
        if len(labels) < _FEW_ROWS and not self.study.cluster.pairs:
            message = say(
                "With {rows:,} rows, only a very wide gap can be told from chance.", rows=len(labels)
            )
            doubts.append(
                Finding("too_few_rows", message, say("Look at the dendrograms, or collect more rows."))
            )
        return doubts


def _assign(model: Model, rows: Rows) -> np.ndarray:
    size = max(_BATCH_CELLS // model.estimator.n_features_in_, 1)
    batches = (rows.take(np.arange(block.start, block.stop)) for block in row_blocks(len(rows), size))
    return np.concatenate([model.estimator.predict(model.prepare(batch)) for batch in batches])


def _confirmed(separation: float, winner: Standing) -> float:
    """0 unless the folds find the gaps too. A thin tail has small clumps that change from fit to fit."""
    may_be_chance = separation < _FEW_BITS and not winner.mean("stability") >= _STABLE
    return 0.0 if may_be_chance or winner.mean("separation") <= 0 else separation


def _key_figures(evidence: Evidence, indices: Scores, measured: int) -> KeyFigures:
    where = say("over all rows")
    if measured < len(evidence.all_rows) or evidence.training.data.source_rows is not None:
        where = say("over a random {rows:,} rows", rows=measured)
    scores = indices | {"stability": evidence.standings[0].mean("stability")}
    words = {
        "silhouette": (say("Silhouette"), say("{where}; 1 is best", where=where)),
        "davies_bouldin": (say("Davies-Bouldin index"), say("{where}; 0 is best", where=where)),
        "dunn": (say("Dunn index"), say("{where}; higher is better", where=where)),
        "stability": (say("Stability"), say("when rows are left out; 1 is no change")),
        "adjusted_rand": (say("Adjusted Rand index"), say("with the reference labels; 0 is chance")),
    }
    figures = [KeyFigure(say("Clusters"), f"{indices['clusters']:.0f}")]
    for name, (label, caption) in words.items():
        if not math.isnan(scores.get(name, math.nan)):
            figures.append(KeyFigure(label, f"{scores[name]:.3f}", caption))
    return KeyFigures(figures)


def _portrait(rows: Rows, labels: np.ndarray, order: np.ndarray, points: Points) -> list[Block]:
    """`order` shuffles the rows, and `points` are the first of them."""
    places, drawn = order[:_PROFILE_ROWS], labels[order[: len(points.coordinates)]]
    if rows.study.cluster.pairs:
        return [
            profile.members(rows.names, labels),
            profile.distance_map(points.matrix, drawn),
            *_ordered_matrix(rows, labels),
        ]
    X = rows.take(places).X
    overview, *details = profile.describe_clusters(X, labels[places], profile.largest_clusters(labels))
    if len(places) < len(rows):
        details.append(Text(say("The profiles describe {count:,} rows, drawn at random.", count=len(places))))
    if len(rows) <= _FEW_ROWS:
        details.append(profile.members(rows.names, labels))
    return [overview, profile.projection(X.iloc[: len(drawn)], points.coordinates, drawn), *details]


def _ordered_matrix(rows: Rows, labels: np.ndarray) -> list[Block]:
    if len(rows) > _DRAWN_MATRIX_ROWS:
        return []
    shown = rows.take(np.argsort(labels, kind="stable"))
    frame = pd.DataFrame(shown.X.to_numpy()[:, shown.positions], shown.names, shown.names)
    return [
        Heatmap(say("The matrix, in the order of the clusters"), frame.rename_axis(index=None, columns=None))
    ]


def _tightness(points: Points, labels: np.ndarray) -> list[Block]:
    if scoring.cluster_count(labels) < 2:
        return []
    names, codes = np.unique(labels[labels >= 0], return_inverse=True)
    pairs, shown = points.pairs(labels), np.isin(names, profile.largest_clusters(labels).index)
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
    for code in np.flatnonzero(shown):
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
        Table(say("Tightness of each cluster"), frame[shown], units if points.distances is None else ""),
    ]


def _comparison(standings: list[Standing]) -> Table:
    metrics = list(dict.fromkeys(name for standing in standings for name in standing.metrics))
    means = {standing.model: [standing.mean(metric) for metric in metrics] for standing in standings}
    note = say(
        "Means over the folds. Each fold's model is extended to the rows that it has not seen, and the whole "
        "partition is scored, on up to {count:,} rows. Separation is the information in the clusters, in "
        "bits: it counts for a method where a gap divides two clusters, and against it where none does. "
        "Stability is the adjusted Rand index with a fit that saw those rows. Silhouette, Davies-Bouldin "
        "and Dunn favour round clusters.",
        count=JUDGED_ROWS,
    )
    return Table(
        say("Scores of each method"),
        pd.DataFrame(means, pd.Index(map(metric_title, metrics), name=say("Score"))),
        note,
    )


def _agreement(reference: pd.Series, labels: np.ndarray, indices: Scores) -> list[Block]:
    note = say(
        "Over all rows with a value of {column!r}, which played no part in finding or choosing the clusters.",
        column=reference.name,
    )
    values = pd.Series(reference.to_numpy())
    classes = values.groupby(values).size().nlargest(profile.MOST_CLUSTERS).index.sort_values()
    clusters = profile.largest_clusters(labels).index
    counts = [values[labels == label].value_counts().reindex(classes, fill_value=0) for label in clusters]
    names = [f"{name:g}" if isinstance(name, float) else str(name) for name in classes]
    table = pd.DataFrame(counts, profile.cluster_names(clusters)).T.set_axis(names)
    return [
        Table(say("External indices"), pd.DataFrame([indices]).rename(columns=metric_title), note),
        Heatmap(say("Rows by reference label and cluster"), table.rename_axis(reference.name)),
    ]
