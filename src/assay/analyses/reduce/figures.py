"""The loadings and biplot of a fitted projection."""

import numpy as np
import pandas as pd

from assay.blocks import Block, Heatmap, Scatter, Section, Table
from assay.data.prepared import TrainingRows
from assay.language import say
from assay.models.inputs import feature_names
from assay.models.reduction.projection import Projection

_MOST_POINTS = 1500
_MOST_ARROWS = 8
_MOST_DRAWN_COLUMNS = 25
_MOST_DRAWN_AXES = 8
_MOST_LISTED_COLUMNS = 200


def loadings(model: Projection, rows: TrainingRows) -> list[Block]:
    """Each column's correlation with the leading axes as a figure, and the axes' own weights as a table."""
    names = pd.Index(feature_names(model), name=say("Column"))
    axes = pd.Index(model.get_feature_names_out()[:_MOST_DRAWN_AXES], name=say("Component"))
    X, _ = _sample(rows, 10 * _MOST_POINTS)
    correlations = _correlations(X.to_numpy(float), model.transform(X)[:, : len(axes)])
    order = np.argsort(-np.square(correlations).sum(axis=1), kind="stable")
    drawn, listed = np.sort(order[:_MOST_DRAWN_COLUMNS]), np.sort(order[:_MOST_LISTED_COLUMNS])
    note = say("The correlation of each component with each column.")
    if len(drawn) < len(names):
        note = say(
            "The correlation of each component with the {shown:,} best represented of {columns:,} columns.",
            shown=len(drawn),
            columns=len(names),
        )
    frame = pd.DataFrame(correlations, names, axes).iloc[drawn]
    figure = Heatmap(say("What each component means"), frame, diverging=True, note=note)
    weights = pd.DataFrame(model.axes_[: len(axes)].T, names, axes.rename(None)).iloc[listed]
    note = say("A score is the sum of these weights times the prepared columns. An axis's sign is arbitrary.")
    table = Table(say("Loadings"), weights, note, searchable=len(listed) > _MOST_DRAWN_COLUMNS)
    return [figure, table if len(listed) == len(drawn) else Section(say("Loadings"), [table], collapsed=True)]


def biplot(model: Projection, rows: TrainingRows) -> list[Block]:
    """The rows on the first two axes, with arrows for the columns that those axes represent best."""
    X, labels = _sample(rows, _MOST_POINTS)
    scores, names = model.transform(X)[:, :2], model.get_feature_names_out()
    colour_label = "" if labels is None else rows.target
    if len(names) == 1:
        heights = np.random.default_rng(0).random(len(scores))
        title, spread = say("Rows along the only axis"), say("Random height, to tell rows apart")
        return [Scatter(title, names[0], spread, scores[:, 0], heights, labels, colour_label)]
    correlations = _correlations(X.to_numpy(float), scores)
    reach = np.quantile(np.abs(scores - scores.mean(axis=0)), 0.98, axis=0)
    columns = feature_names(model)
    strongest = np.argsort(-np.hypot(*correlations.T), kind="stable")[:_MOST_ARROWS]
    tips = (correlations * reach).tolist()
    figure = Scatter(
        say("Biplot"),
        names[0],
        names[1],
        scores[:, 0],
        scores[:, 1],
        labels,
        colour_label,
        arrows={columns[place]: (tips[place][0], tips[place][1]) for place in strongest},
        note=say(
            "Dots are rows. An arrow shows a column's correlations with the two axes, stretched to fit."
        ),
    )
    return [figure]


def _sample(rows: TrainingRows, size: int) -> tuple[pd.DataFrame, np.ndarray | None]:
    """Some rows and their labels. Floats are measurements and stay floats; any other label becomes text."""
    chosen = np.sort(np.random.default_rng(0).choice(len(rows.X), min(size, len(rows.X)), replace=False))
    if rows.y is None:
        return rows.X.iloc[chosen], None
    labels = np.asarray(rows.y)[chosen]
    if labels.dtype.kind != "f":
        labels = pd.Series(labels).astype(str).to_numpy(object)
    return rows.X.iloc[chosen], labels


def _correlations(X: np.ndarray, scores: np.ndarray) -> np.ndarray:
    def directions(matrix: np.ndarray) -> np.ndarray:
        centred = matrix - matrix[0]
        centred /= np.abs(centred).max(axis=0).clip(1e-300)
        centred -= centred.mean(axis=0)
        return centred / np.linalg.norm(centred, axis=0).clip(1e-300)

    return directions(X).T @ directions(scores)
