"""Figures of the training rows, drawn from summaries and samples."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from assay.blocks import (
    Block,
    Box,
    Boxes,
    Distributions,
    Heatmap,
    ParallelCoordinates,
    ScatterMatrix,
    Table,
    Text,
)
from assay.data.information import by_information
from assay.data.rows import Rows
from assay.data.steps.base import number_names
from assay.language import paragraph, say

_SUMMARY_ROWS, _SUMMARY_CELLS = 20_000, 2_000_000
_DOTS, _LINES = 400, 150
_PANELS, _MATRIX_SIDE, _AXES, _HEATMAP_SIDE = 12, 4, 10, 15
_GROUPS = 8
_GAP_BANDS = 20


def figures(rows: Rows, rng: np.random.Generator, measured: bool = False) -> list[Block]:
    """`measured` says that the target is a quantity, and not a label."""
    sample = rows.sample(max(2_000, min(_SUMMARY_ROWS, _SUMMARY_CELLS // max(len(rows.features), 1))), rng)
    X, target = sample.X, rows.study.target
    y = None if target is None else sample.column(target)
    ranked = X[[name for name, dtype in X.dtypes.items() if dtype.kind != "M"]]
    if y is not None:
        ranked = ranked[by_information(ranked, y, rng)]
    numeric = ranked[number_names(ranked)].astype(np.float64)
    groups = None if y is None or measured else _groups(y)
    colour = groups.astype(str) if groups is not None else None if y is None else y.astype(np.float64)

    shown = ranked.iloc[:, :_PANELS] if y is None else pd.concat([y, ranked.iloc[:, : _PANELS - 1]], axis=1)
    panels = {name: counts for name, column in shown.items() if len(counts := _distribution(column))}
    blocks: list[Block] = [
        _scope(sample, rows, ranked.shape[1], y is not None),
        Distributions(say("Distributions"), panels),
    ]
    if numeric.shape[1]:
        boxes = {name: _boxes(column, groups) for name, column in numeric.iloc[:, : _PANELS // 2].items()}
        blocks.append(Boxes(say("Box plots"), {name: found for name, found in boxes.items() if found}))
    if numeric.shape[1] > 1:
        for figure, title, width, count in [
            (ScatterMatrix, say("Scatter matrix"), _MATRIX_SIDE, _DOTS),
            (ParallelCoordinates, say("Parallel coordinates"), _AXES, _LINES),
        ]:
            places = rng.permutation(len(numeric))[:count]
            hues = None if colour is None else colour.to_numpy()[places]
            note = say("{count:,} rows, drawn at random.", count=count) if count < len(numeric) else ""
            blocks.append(figure(title, numeric.iloc[places, :width], hues, target or "", note=note))
    blocks += _correlations(
        pd.concat([y.astype(np.float64), numeric], axis=1) if y is not None and measured else numeric
    )
    return blocks + _gaps(X)


def _scope(sample: Rows, rows: Rows, features: int, has_target: bool) -> Text:
    if len(sample) < len(rows):
        scope = say(
            "The figures describe a random {count:,} of the {rows:,} training rows, and no held-out row.",
            count=len(sample),
            rows=len(rows),
        )
    else:
        scope = say("The figures describe the {rows:,} training rows, and no held-out row.", rows=len(rows))
    sentences = [scope]
    if features > _MATRIX_SIDE and has_target:
        sentences.append(say("Where not all features fit, they show those that say most about the target."))
    elif features > _MATRIX_SIDE:
        sentences.append(say("Where not all features fit, they show the first ones."))
    return Text(paragraph(*sentences))


def _groups(y: pd.Series) -> pd.Series:
    """The labels as text, with the rarer ones merged when there are too many to tell apart by colour."""
    labels = y.astype(str).fillna(say("(missing)"))
    if y.dtype.kind == "f":
        labels = labels.str.removesuffix(".0")
    counts = labels.value_counts()
    return (
        labels
        if len(counts) <= _GROUPS + 2
        else labels.where(labels.isin(counts.index[:_GROUPS]), say("(other)"))
    )


def _distribution(column: pd.Series) -> pd.Series:
    known = column.dropna()
    if column.dtype.kind not in "fiu":
        counts = known.astype(str).value_counts()
        rest = pd.Series({say("(other)"): counts.iloc[_GROUPS - 1 :].sum()})
        return counts if len(counts) <= _GROUPS else pd.concat([counts.iloc[: _GROUPS - 1], rest])
    if known.nunique() <= _GROUPS:
        return known.value_counts().sort_index().rename("{:.15g}".format)
    values = known.to_numpy(np.float64)
    low, width = values.min(), np.ptp(values)
    counts, edges = np.histogram((values - low) / width, int(np.clip(np.sqrt(len(values)), 5, 30)))
    return pd.Series(counts, low + width * (edges[:-1] + edges[1:]) / 2)


def _boxes(column: pd.Series, groups: pd.Series | None) -> list[Box]:
    boxes = []
    for label, part in [("", column)] if groups is None else column.groupby(groups):
        values = np.sort(part.dropna().to_numpy())
        if len(values):
            first, median, third = np.quantile(values, [0.25, 0.5, 0.75])
            inside = (values >= first - 1.5 * (third - first)) & (values <= third + 1.5 * (third - first))
            low, high = values[inside][[0, -1]]
            far = np.unique(values[~inside])
            shown = far[np.unique(np.linspace(0, len(far) - 1, min(len(far), 30)).astype(np.intp))]
            boxes.append(Box(str(label), low, first, median, third, high, shown))
    return boxes


def correlation_matrix(numeric: pd.DataFrame, least_rows: int = 3) -> pd.DataFrame:
    """Pearson's r over the rows that have both values, after a scaling that keeps huge values finite."""
    unit = (numeric - numeric.min()) / (numeric.max() - numeric.min())
    centred = (unit - unit.mean()).to_numpy(np.float64)
    known = ~np.isnan(centred)
    values = np.where(known, centred, 0)
    if known.all():
        counts, sums, squares = np.array(len(values)), np.array(0), (values**2).sum(axis=0)[:, None]
    else:
        present = known.astype(np.float64)
        counts, sums, squares = present.T @ present, values.T @ present, (values**2).T @ present
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = squares - sums**2 / counts
        spread = np.where(spread > 1e-12 * squares, spread, np.nan)  # Constant in the shared rows.
        r = (values.T @ values - sums * sums.T / counts) / np.sqrt(spread * spread.T)
    return pd.DataFrame(np.where(counts >= least_rows, r, np.nan), numeric.columns, numeric.columns)


def _correlations(numeric: pd.DataFrame) -> list[Block]:
    numeric = numeric.loc[:, numeric.max() > numeric.min()].iloc[:, :_HEATMAP_SIDE]
    if numeric.shape[1] < 2:
        return []
    matrix, known = correlation_matrix(numeric), numeric.notna().to_numpy(np.float64)
    first, second = np.triu_indices(len(matrix), 1)
    r, count = matrix.to_numpy()[first, second].clip(-1, 1), (known.T @ known)[first, second]
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = r * np.sqrt((count - 2) / (1 - r**2))
    tests = pd.DataFrame(
        {
            say("Column"): matrix.index[first],
            say("Other column"): matrix.index[second],
            "r": r,
            "t": statistic,
            say("Rows"): count.astype(np.int64),
            "p_value": 2 * stdtr(count - 2, -np.abs(statistic)),
        }
    )
    strongest = tests.iloc[np.argsort(-np.abs(r), kind="stable")[:8]].reset_index(drop=True)
    note = say("Among the columns above. The two-sided t tests are not adjusted for picking the strongest.")
    return [
        Heatmap(say("Correlations"), matrix, diverging=True),
        Table(say("The strongest correlations"), strongest, note),
    ]


def _gaps(X: pd.DataFrame) -> list[Block]:
    missing = X.isna()
    counts = missing.sum().sort_values(ascending=False, kind="stable")
    if not counts.any():
        return []
    bands = np.arange(len(X)) * min(_GAP_BANDS, len(X)) // len(X)
    shares = missing[counts.index[counts > 0][:_HEATMAP_SIDE]].groupby(bands).mean()
    shares.index = pd.Index(
        [f"{start + 1:,}" for start in X.index.to_series().groupby(bands).min()], name=say("From row")
    )
    return [Heatmap(say("Share of cells that are missing, down the table"), shares.T)]
