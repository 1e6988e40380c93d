"""Tables and figures that more than one clustering method explains itself with."""

import numpy as np
import pandas as pd

from assay.blocks import Table
from assay.language import paragraph, say
from assay.models.base import Estimator
from assay.models.inputs import feature_names

MOST_COLUMNS = 10
MOST_CLUSTERS = 30
CURVE_POINTS = 400


def cluster_table(model: Estimator, title: str, sizes: pd.Series, centres: np.ndarray) -> Table:
    """The largest clusters' centres, on the columns where the centres differ most."""
    columns = np.sort(np.argsort(-centres.var(axis=0), kind="stable")[:MOST_COLUMNS])
    frame = pd.DataFrame(centres[:, columns], columns=np.array(feature_names(model))[columns])
    frame.insert(0, sizes.name, sizes, allow_duplicates=True)
    shown = frame.loc[sizes.nlargest(MOST_CLUSTERS).index.sort_values()].rename_axis(say("Cluster"))
    note = say("In the units that the model saw, which a study has scaled.")
    if shown.size < centres.size + len(centres):
        note = paragraph(
            note, say("Only the largest clusters, and the columns where they differ most, are shown.")
        )
    return Table(title, shown, note)


def thinned(count: int) -> np.ndarray:
    """Evenly spaced places along a curve, few enough to draw."""
    return np.linspace(0, count - 1, min(count, CURVE_POINTS)).round().astype(np.intp)
