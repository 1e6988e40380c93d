"""What each cluster is, in the user's own columns and units."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from assay.blocks import Block, Heatmap, Scatter, Table
from assay.language import listed, paragraph, say
from assay.models.reduction.pca import PCA

MOST_CLUSTERS = 20
_MOST_FEATURES, _HEATMAP_FEATURES, _TRAITS, _DOTS = 40, 15, 3, 1_500
_LISTED_MEMBERS = 100
_NOTABLE = 0.4
"""In standard deviations. A smaller difference from the whole table does not describe a cluster."""


class Feature(NamedTuple):
    """One column, summarised for each cluster."""

    name: str
    typical: list[str]
    overall: str
    differences: pd.DataFrame
    """From the whole table, in its standard deviations: a line for a number, or for each category."""
    traits: list[tuple[float, str]]


def cluster_names(labels: Iterable[int]) -> pd.Index:
    return pd.Index([say("noise") if label < 0 else str(label) for label in labels], name=say("Cluster"))


def largest_clusters(labels: np.ndarray) -> pd.Series:
    """Their sizes, in the order of their labels, with noise last."""
    sizes = pd.Series(labels).value_counts().iloc[:MOST_CLUSTERS]
    return sizes.loc[sorted(sizes.index, key=lambda label: (label < 0, label))]


def describe_clusters(X: pd.DataFrame, labels: np.ndarray, sizes: pd.Series) -> list[Block]:
    """X and its labels may be a sample of the rows that `sizes` counts."""
    shown = sizes.index[sizes.index.isin(labels)]
    groups = pd.Categorical.from_codes(shown.get_indexer(labels), shown)
    features = [_summarise(column, groups) for _, column in X.items() if column.nunique() > 1]
    features.sort(key=lambda feature: -_strength(feature.differences, sizes[shown]).max())
    names = cluster_names(shown)
    overview = pd.DataFrame(
        {
            say("Rows"): sizes[shown].to_numpy(),
            say("Share"): [f"{share:.1%}" for share in np.bincount(groups.codes + 1)[1:] / len(labels)],
            say("What sets it apart"): [_traits(features, place) for place in range(len(shown))],
        },
        names,
    )
    note = say("Each trait gives the cluster's mean or share, against that of all rows.")
    if (groups.codes < 0).any():
        note = paragraph(note, say("Only the {count} largest clusters are shown.", count=MOST_CLUSTERS))
    blocks: list[Block] = [Table(say("The clusters"), overview, note)]
    if features:
        blocks += [_heatmap(features, sizes[shown], names), _profile(features[:_MOST_FEATURES], names)]
    return blocks


def projection(X: pd.DataFrame, prepared: pd.DataFrame, labels: np.ndarray) -> Scatter:
    """The rows come in a random order, so the first ones are a fair sample."""
    note = say("{count:,} rows, drawn at random.", count=_DOTS) if len(X) > _DOTS else ""
    if prepared.shape[1] > 2:
        pca = PCA(2).fit(prepared)
        x, y = np.asarray(pca.transform(prepared.iloc[:_DOTS])).T
        names = [
            say("Component {number} ({share:.0%} of the variance)", number=number, share=share)
            for number, share in enumerate(pca.explained_variance_ratio_, 1)
        ]
        note = paragraph(
            say("Clusters that overlap in this projection may be apart in other directions."), note
        )
    else:
        shown = (X[prepared.columns] if prepared.columns.isin(X.columns).all() else prepared).iloc[:_DOTS]
        x, y = shown.to_numpy(np.float64).T[[0, -1]]
        names = list(shown.columns)
        if len(names) == 1:
            y, names = np.linspace(0, 1, len(x)), [names[0], say("Random spread")]
    return _map(names, x, y, labels, note)


def distance_map(coordinates: np.ndarray, labels: np.ndarray) -> Scatter:
    """`coordinates` come from classical scaling of a matrix."""
    x, y = coordinates[:_DOTS, :2].T
    note = say("Placed by classical scaling, so that their distances come near those of the matrix.")
    return _map([say("Axis {number}", number=number) for number in (1, 2)], x, y, labels, note)


def _map(axes: list[str], x: np.ndarray, y: np.ndarray, labels: np.ndarray, note: str) -> Scatter:
    colours = cluster_names(labels[:_DOTS]).to_numpy(object)
    return Scatter(say("Map of the clusters"), axes[0], axes[1], x, y, colours, say("Cluster"), note=note)


def members(names: pd.Index, labels: np.ndarray) -> Table:
    sizes = largest_clusters(labels)
    lists = [listed(names[labels == label], _LISTED_MEMBERS) for label in sizes.index]
    frame = pd.DataFrame({say("Size"): sizes.to_numpy(), say("Members"): lists}, cluster_names(sizes.index))
    return Table(say("Members of each cluster"), frame)


def _summarise(column: pd.Series, groups: pd.Categorical) -> Feature:
    name = str(column.name)
    if column.dtype.kind not in "fiuM":
        return _summarise_categories(name, column, groups)
    is_date = column.dtype.kind == "M"
    values = (column - column.min()).dt.total_seconds() if is_date else column.astype(np.float64)
    values = values.where(np.isfinite(values))
    low, span = values.min(), values.max() - values.min() or 1.0
    unit = (values - low) / span  # Keeps the digits of huge or offset values.
    means = unit.groupby(groups, observed=False).mean().to_numpy()
    differences = np.nan_to_num((means - unit.mean()) / (unit.std() or 1.0))

    def show(mean: float) -> str:
        if np.isnan(mean):
            return "–"
        if is_date:
            return f"{column.min() + pd.Timedelta(seconds=mean * span):%Y-%m-%d}"
        decimals = 2 - int(np.floor(np.log10(span * unit.std() or 1.0)))
        value = low + mean * span
        return f"{value:,.{max(decimals, 0)}f}" if -12 < decimals < 9 else f"{value:.4g}"

    typical, overall = [show(mean) for mean in means], show(unit.mean())
    traits = [
        (
            abs(difference),
            say("high {column} ({value} against {overall})", column=name, value=value, overall=overall)
            if difference > 0
            else say("low {column} ({value} against {overall})", column=name, value=value, overall=overall),
        )
        for difference, value in zip(differences, typical, strict=True)
    ]
    return Feature(name, typical, overall, pd.DataFrame([differences], [name]), traits)


def _summarise_categories(name: str, column: pd.Series, groups: pd.Categorical) -> Feature:
    codes, found = pd.factorize(column)
    levels = [say("(missing)"), *map(str, found)]
    counts = np.zeros((len(levels), len(groups.categories) + 1))
    np.add.at(counts, (codes + 1, groups.codes + 1), 1)
    overall, shares = counts.sum(axis=1) / len(codes), counts[:, 1:] / counts[:, 1:].sum(axis=0)
    differences = (shares - overall[:, None]) / np.sqrt(np.maximum(overall * (1 - overall), 1e-9))[:, None]
    traits = []
    for cluster, level in enumerate((shares - overall[:, None]).argmax(axis=0)):
        text = say(
            "{column} is {value} ({share:.0%} against {all:.0%})",
            column=name,
            value=levels[level],
            share=shares[level, cluster],
            all=overall[level],
        )
        # A rare value stands many deviations out, yet may describe few of the cluster's rows.
        traits.append((differences[level, cluster] * shares[level, cluster], text))
    typical = [f"{levels[each.argmax()]} ({each.max():.0%})" for each in (*shares.T, overall)]
    lines = pd.DataFrame(differences, [f"{name} = {level}" for level in levels])
    is_common = overall >= min(0.02, overall.max())
    return Feature(name, typical[:-1], typical[-1], lines[is_common], traits)


def _strength(differences: pd.DataFrame, sizes: pd.Series) -> np.ndarray:
    """For each line, the share of its variance that lies between the clusters."""
    return differences.to_numpy() ** 2 @ (sizes / sizes.sum()).to_numpy()


def _traits(features: list[Feature], place: int) -> str:
    strongest = sorted((feature.traits[place] for feature in features), key=lambda trait: -trait[0])[:_TRAITS]
    notable = [text for size, text in strongest if size >= _NOTABLE]
    return say("; ").join(notable) or say("near the average in every column")


def _heatmap(features: list[Feature], sizes: pd.Series, names: pd.Index) -> Heatmap:
    lines = pd.concat([feature.differences for feature in features])
    strongest = lines.iloc[np.argsort(-_strength(lines, sizes), kind="stable")[:_HEATMAP_FEATURES]]
    note = say("The cluster's mean less that of all rows, in standard deviations.")
    return Heatmap(
        say("Where the clusters differ"), strongest.set_axis(names, axis=1).round(2), True, note=note
    )


def _profile(features: list[Feature], names: pd.Index) -> Table:
    lines = [[*feature.typical, feature.overall] for feature in features]
    index = pd.Index([feature.name for feature in features], name=say("Column"))
    note = say(
        "The mean of a number, or the commonest category with its share, in the original units. The columns"
        " that differ most come first, up to {count}.",
        count=_MOST_FEATURES,
    )
    return Table(say("Profile of each cluster"), pd.DataFrame(lines, index, [*names, say("All rows")]), note)
