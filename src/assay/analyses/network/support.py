"""How often each arc is found again in resampled rows."""

import numpy as np
import pandas as pd
from sklearn.base import clone

from assay.models.network.estimator import BayesianNetwork
from assay.models.threads import parallel_map
from assay.study.settings import Effort

_RESAMPLES = {"quick": 20, "standard": 100, "thorough": 200}
_LEAST_RESAMPLES = 20
_WORK = {"quick": 0, "standard": 1e8, "thorough": 1e9}


def resample_count(states: pd.DataFrame, effort: Effort) -> int:
    """A search costs about rows × columns², and that of a few hundred rows is mostly overhead."""
    cost = max(len(states), 500) * max(states.shape[1], 30) ** 2
    return int(np.clip(_WORK[effort] // cost, _LEAST_RESAMPLES, _RESAMPLES[effort]))


def arc_support(
    network: BayesianNetwork, states: pd.DataFrame, resamples: int, rng: np.random.Generator
) -> pd.DataFrame:
    """`arc_strengths`, with the shares of resamples that join each pair, and that agree in direction."""

    def arcs_found(seed: int) -> set[tuple[str, str]]:
        draws = np.random.default_rng(seed).integers(len(states), size=len(states))
        quick = clone(network).set_params(max_iter=1, n_sweeps=1)  # Only the arcs matter, and not the tables.
        return set(quick.fit(states, sample_weight=np.bincount(draws, minlength=len(states))).arcs_)

    arcs = network.arc_strengths()
    graphs = parallel_map(arcs_found, rng.integers(2**32, size=resamples if len(arcs) else 0))
    pairs = list(zip(arcs["parent"], arcs["child"], strict=True))
    same = np.array([sum(pair in graph for graph in graphs) for pair in pairs])
    reverse = np.array([sum(pair[::-1] in graph for graph in graphs) for pair in pairs])
    return arcs.assign(support=(same + reverse) / resamples, same_direction=same / resamples)
